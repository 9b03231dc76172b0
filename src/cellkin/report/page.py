"""The page: one HTML file that holds its script and its data. It shows tl's tables, and computes none."""

import base64
import gzip
import io
import json
import tomllib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader

from cellkin import keys
from cellkin.core.compute.threads import map_threads
from cellkin.core.stats.null import smallest_p_value
from cellkin.io.store.output import write_csv
from cellkin.pl.arrangement import choose_types, species_colors, type_colors
from cellkin.report.arrays import page_arrays
from cellkin.tl.comparison import Comparison
from cellkin.tl.types.evidence import MIN_PROBABILITY, compare
from cellkin.tl.types.scores import MATCH, MIN_TESTED_SCORE, match_matrix, score_matrix
from cellkin.tl.types.significance import has_null

HERE = Path(__file__).parent
MAX_ROWS = 60_000  # of a table; a longer one is shown in part, and downloads from beside the page
MAX_IN_HEATMAP = 80
NAMED = 6  # types, in a sentence of the answer


def render(comparison: Comparison, tables: Mapping[str, pd.DataFrame], folder: Path) -> str:
    """The page, for tables that are in the folder as CSV. All text is escaped, or set as text nodes."""
    sections = tomllib.loads((HERE / "sections.toml").read_text(encoding="utf-8"))
    shown = _shown_tables(comparison, tables)
    sections = {name: own for name, own in sections.items() if name in shown}
    arrays, data = page_arrays(comparison, tables)
    parts = {name: array.tobytes() for name, array in arrays.items()}
    for name, section in sections.items():
        whole = tables.get(name, shown[name])
        section |= {"total": len(shown[name]), "whyEmpty": whole.attrs.get("why_empty", "")}
        if shown[name] is whole and name in tables and len(whole) <= MAX_ROWS:
            parts[name + ".csv"] = (folder / f"{name}.csv").read_bytes()
            continue
        parts[name + ".shown"] = _csv(_cut(shown[name], section))
        if len(whole) <= MAX_ROWS:
            parts[name + ".csv"] = _csv(whole)
    data |= {
        "sections": sections,
        "arrays": {name: array.dtype.name for name, array in arrays.items()},
    }
    parts["data"] = json.dumps(data | _types(comparison)).encode()
    packed = map_threads(
        lambda part: base64.b64encode(gzip.compress(part, 2, mtime=0)).decode(), parts.values()
    )
    scripts = {
        f"cellkin/{path.stem}": "data:text/javascript;base64,"
        + base64.b64encode(path.read_bytes()).decode()
        for path in sorted((HERE / "static").glob("*.js"))
    }
    environment = Environment(loader=FileSystemLoader(HERE / "static"), autoescape=True)
    return environment.get_template("page.html").render(
        parts=dict(zip(parts, packed, strict=True)),
        imports={"imports": scripts},
        sections=sections,
        species=comparison.species,
        answers=[_answer(tables["matches"], *pair) for pair in comparison.directions()[:NAMED]],
        n_directions=len(comparison.directions()),
        n_matches=len(shown["type_scores"]),
        sizes={name: len(comparison.cells(name)) for name in comparison.species},
        n_drawn=len(arrays["types"]),
        labels={
            n: c if comparison.is_annotated(n) else keys.CLUSTER
            for n, c in comparison.columns.items()
        },
        run=comparison.run,
        libraries={name: version(name) for name in ("cellkin", "numpy", "scipy", "anndata")},
        has_null=has_null(comparison),
        has_umap=keys.UMAP in comparison.joint.obsm,
        has_donors="q_value" in tables["species_differences"],
        min_probability=MIN_PROBABILITY,
    )


def _csv(table: pd.DataFrame) -> bytes:
    write_csv(table, buffer := io.BytesIO())
    return buffer.getvalue()


def _cut(table: pd.DataFrame, section: Mapping[str, Any]) -> pd.DataFrame:
    """At most `MAX_ROWS`, with the leading rows of every type or match."""
    if len(table) <= MAX_ROWS:
        return table
    groups = [column for pair in section.get("types", [["species"]]) for column in pair]
    turns = table.groupby(groups, observed=True).cumcount().to_numpy()
    return table.iloc[np.sort(np.argsort(turns, kind="stable")[:MAX_ROWS])]


def _shown_tables(
    comparison: Comparison, tables: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    verdicts = []
    for (a, b), own in tables["matches"].groupby(["species", "other_species"], sort=False):
        scores = compare(comparison, comparison.types[a], comparison.types[b]).scores
        best = comparison.types[b].labels.categories.get_indexer(own["best_match"])
        out, back = (one[np.arange(len(own)), best] * (best >= 0) for one in scores)
        verdicts.append(own.assign(score_out=out, score_back=back))
    pairs = tables["type_scores"][tables["type_scores"]["match"]]
    sizes = {name: len(own.names) for name, own in comparison.types.items()}
    # The null may have been worked out from either species' side.
    floors = [
        max(smallest_p_value(sizes[a], sizes[b]), smallest_p_value(sizes[b], sizes[a]))
        for a, b in pairs[MATCH[::2]].to_numpy()
    ]
    pairs = pairs.assign(at_floor=pairs["p_value"] <= 1.001 * np.array(floors))
    shown = {
        "matches": pd.concat(verdicts),
        "type_scores": pairs.sort_values("probability", ascending=False, kind="stable"),
    }
    inputs = comparison.run.get(keys.INPUTS)
    return {**tables, **shown, **({} if inputs is None else {"inputs": pd.DataFrame(inputs)})}


def _types(comparison: Comparison) -> dict[str, Any]:
    colors = type_colors(comparison)
    return {
        "species": [
            {"name": name, "color": shade} for name, shade in species_colors(comparison).items()
        ],
        "types": [
            {"species": species, "name": name, "cells": int(size), "color": colors[species, name]}
            for species, own in comparison.types.items()
            for name, size in zip(own.names, own.sizes, strict=True)
        ],
        "heatmaps": [_heatmap(comparison, pair) for pair in comparison.pairs()],
    }


def _heatmap(comparison: Comparison, pair: tuple[str, str]) -> dict[str, Any]:
    shown = choose_types(comparison, pair, None, MAX_IN_HEATMAP)
    chosen = np.ix_(*shown.codes.values())
    scores, match = score_matrix(comparison, *pair)[chosen], match_matrix(comparison, *pair)[chosen]
    return {
        "species": pair,
        "names": [list(shown.names(comparison, name)) for name in pair],
        "total": sum(len(comparison.types[name].names) for name in pair),
        "cells": [
            [int(row), int(column), round(float(scores[row, column]), 2), bool(match[row, column])]
            for row, column in np.argwhere((scores >= MIN_TESTED_SCORE) | match)
        ],
    }


def _answer(verdicts: pd.DataFrame, species: str, other: str) -> dict[str, Any]:
    own = verdicts[(verdicts["species"] == species) & (verdicts["other_species"] == other)]
    alone = own[own["verdict"] == "no counterpart"].sort_values("n_cells", ascending=False)["type"]
    return {
        "species": species,
        "other": other,
        "types": len(own),
        "matched": int((own["n_matches"] > 0).sum()),
        "alone": len(alone),
        "alone_names": list(alone[:NAMED]),
        "uncertain": int((own["verdict"] == "uncertain").sum()),
    }
