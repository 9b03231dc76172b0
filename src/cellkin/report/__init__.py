"""The tables, figures and page of a result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cellkin import tl
from cellkin.core.compute.threads import use_threads
from cellkin.homology.formats.gene_sets import GeneSets
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.io.store import output
from cellkin.io.tables.text import PathLike
from cellkin.options import PerSpecies, check_count
from cellkin.progress import stage
from cellkin.report import figures, page
from cellkin.tl.comparison import ROOM_FOR_MANY_ANALYSES, Joint, Labels, as_comparison

__all__ = ["write"]


def write(
    joint: Joint,
    out: PathLike,
    labels: Labels = None,
    *,
    sample: PerSpecies[str] = None,
    orthologs: Homology = None,
    gene_sets: GeneSets | Sequence[GeneSets] | None = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
    threads: int | None = None,
) -> dict[str, pd.DataFrame]:
    """Write `report.html`, its figures and every table into a folder.

    Parameters
    ----------
    joint, labels
        As for `ck.tl.type_scores`.
    out
        The folder. An earlier report there is replaced, but only once the new one is complete.
    sample
        As for `ck.tl.species_differences`.
    orthologs
        As for `ck.tl.paralog_substitutions`.
    gene_sets
        As for `ck.tl.enrichment`.
    sequences, gene_map
        As for `ck.homology.read`, to translate the ids of those two.
    threads
        Threads to use; by default, one for each core.

    Returns
    -------
    The tables, by the names of their files.
    """
    check_count(threads, "--threads")
    folder = Path(out).expanduser()
    given = [joint, gene_sets, orthologs, sequences, gene_map]
    output.check_outputs([folder / name for name in FILES], given)
    comparison = as_comparison(joint, labels)
    comparison.room = ROOM_FOR_MANY_ANALYSES
    with stage("Tables"), use_threads(threads):
        # Those that read the user's files come first, so that a fault in one shows at once.
        genes: dict[str, Any] = {
            "orthologs": orthologs,
            "sequences": sequences,
            "gene_map": gene_map,
        }
        tables = {name: make(comparison, **genes) for name, make in _GENE_TABLES.items()}
        if gene_sets is not None:
            tables["enrichment"] = tl.enrichment(
                comparison, gene_sets, sequences=sequences, gene_map=gene_map
            )
        tables["species_differences"] = tl.species_differences(comparison, sample=sample)
        tables |= {name: make(comparison) for name, make in _TABLES.items()}
    with (
        stage("Report"),
        use_threads(threads),
        output.replacing(folder, "report", inputs=given) as scratch,
    ):
        for name, table in tables.items():
            output.write_csv(table, scratch / f"{name}.csv")
        figures.save(comparison, tables, genes, scratch / "figures")
        html = page.render(comparison, tables, scratch)
        (scratch / "report.html").write_text(html, encoding="utf-8")
    return tables


_TABLES: dict[str, Callable[[Joint], pd.DataFrame]] = {
    "matches": tl.matches,
    "type_scores": tl.type_scores,
    "cells": tl.transfer_labels,
    "families": tl.families,
    "programs": tl.programs,
}
_GENE_TABLES: dict[str, Callable[..., pd.DataFrame]] = {
    "gene_pairs": tl.gene_pairs,
    "divergent_genes": tl.divergent_genes,
    "markers_without_homologs": tl.markers_without_homologs,
    "paralogs": tl.paralog_substitutions,
}
FILES = [
    "report.html",
    *(f"{name}.csv" for name in (*_TABLES, *_GENE_TABLES, "species_differences", "enrichment")),
]
