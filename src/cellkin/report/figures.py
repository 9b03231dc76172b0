"""The figures for a paper, as SVG files beside the page."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from cellkin import keys, pl
from cellkin.tl.comparison import Comparison

MAX_HEATMAPS = 10


def save(
    comparison: Comparison,
    tables: Mapping[str, pd.DataFrame],
    genes: Mapping[str, Any],
    folder: Path,
) -> None:
    """Write each figure. `genes` has the arguments that say which genes are orthologs."""
    folder.mkdir()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # text stays text
        for name, figure in _figures(comparison, tables, genes):
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            plt.close(figure)


def _figures(
    comparison: Comparison, tables: Mapping[str, pd.DataFrame], genes: Mapping[str, Any]
) -> Iterator[tuple[str, Figure]]:
    if keys.UMAP in comparison.joint.obsm:
        for color in ("label", "species", "alignment"):
            yield f"umap_{color}", pl.umap(comparison, color=color)
    yield "sankey", pl.sankey(comparison)
    for number, pair in enumerate(comparison.pairs()[:MAX_HEATMAPS], 1):
        yield f"heatmap_{number}", pl.heatmap(comparison, species=pair)
    for name, draw in (("families", pl.families), ("programs", pl.programs)):
        if len(tables[name]):
            yield name, draw(comparison)
    if len(tables["paralogs"]):
        yield "paralogs", pl.paralogs(comparison, **genes)
    if "enrichment" in tables:
        yield "enrichment", pl.enrichment(tables["enrichment"])
