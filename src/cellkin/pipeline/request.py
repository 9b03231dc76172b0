"""What a run was asked to do, and its record in the result."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd

from cellkin import keys
from cellkin.account import Entry
from cellkin.core.parameters import Parameters
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.sources import Fastas, GeneMaps, Homology, by_pair
from cellkin.io.atlas.formats import Source
from cellkin.pipeline.inputs import Species


@dataclass(frozen=True)
class Request:
    """What the user asked for, once it is checked. `ck.tl.align` explains each part."""

    atlases: Mapping[str, Source]
    per_atlas: Mapping[str, Mapping[str, Any]]  # by option, and then by species
    homology: Homology
    sequences: Fastas | None
    gene_map: GeneMaps | None
    reading: ReadOptions
    engine: str
    preset: str
    parameters: Parameters
    reference: str | None
    graph_only: bool
    seed: int
    max_memory: float | None
    out: Path | None
    cache: Path | None
    hits_out: Path | None


def record_request(joint: ad.AnnData, request: Request, species: Mapping[str, Species]) -> None:
    """Note every option and input in the result, as rows of text."""
    shared = vars(request.reading) | {
        name: getattr(request, name) for name in ("engine", "reference", "graph_only")
    }
    by_species = {
        "table_species": shared.pop("table_species"),
        "atlas": request.atlases,
        "slot": {name: one.atlas.counts.choice.name for name, one in species.items()},
        "slot_holds": {name: one.atlas.counts.choice.kind.value for name, one in species.items()},
        "sequences": request.sequences or {},
        "gene_map": request.gene_map or {},
        **request.per_atlas,
    }
    rows = [(option, "", "", value) for option, value in shared.items()]
    rows += [
        (option, name, "", value)
        for option, own in by_species.items()
        for name, value in own.items()
    ]
    for pair, sources in by_pair(request.homology, list(species)).items():
        a, b = [name for name in species if name in pair] or ("", "")
        rows.append(("homology", a, b, sources))
    spelt = [(*whose, text) for *whose, value in rows for text in _texts(value)]
    table = pd.DataFrame(spelt, columns=["option", "species", "other_species", "value"])
    run = joint.uns[keys.RUN]
    run["options"] = {name: column.to_numpy(object) for name, column in table.items()}
    run["parameters"] |= {
        "preset": request.preset,
        "seed": request.seed,
        "evalue": request.reading.evalue,
    }


def record_account(joint: ad.AnnData, entries: list[Entry]) -> None:
    """Keep what was read and left out, as plain arrays."""
    table = pd.DataFrame(entries, columns=Entry._fields)
    joint.uns[keys.RUN][keys.INPUTS] = {
        name: column.to_numpy(None if column.dtype.kind == "i" else object)
        for name, column in table.items()
    }


def _texts(value: object) -> list[str]:
    """One text for each value that was given. Data in memory are named by their type."""
    if isinstance(value, str | os.PathLike | Real):
        return [str(value)]
    if isinstance(value, list | tuple):
        return list(dict.fromkeys(text for one in value for text in _texts(one)))
    return [] if value is None else [f"<{type(value).__name__}>"]
