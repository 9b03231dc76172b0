"""The report's figures: as SVG files, and as pictures inside the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from cellkin import keys, pl
from cellkin.tl.comparison import Comparison

MAX_HEATMAPS = 10
MAX_PIXELS = 2400
MAX_PICTURE_BYTES = 8_000_000  # together; later figures are only saved as files


def save(comparison: Comparison, tables: dict[str, pd.DataFrame], folder: Path) -> dict[str, str]:
    """Write each figure, and return it as base64 PNG by its name."""
    folder.mkdir()
    pictures, used = {}, 0
    # Text stays text in the SVG, and the same result gives the same bytes.
    with (
        plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cellkin"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, figure in _figures(comparison, tables):
            figure.savefig(
                picture := io.BytesIO(), dpi=min(120, MAX_PIXELS / max(figure.get_size_inches()))
            )
            figure.set_layout_engine("none")  # laid out once is enough
            figure.savefig(folder / f"{name}.svg", dpi=200, metadata={"Date": None})
            plt.close(figure)
            if (used := used + picture.tell()) <= MAX_PICTURE_BYTES:
                pictures[name] = base64.b64encode(picture.getvalue()).decode()
    return pictures


def _figures(
    comparison: Comparison, tables: dict[str, pd.DataFrame]
) -> Iterator[tuple[str, Figure]]:
    if keys.UMAP in comparison.joint.obsm:
        for color in ("label", "species", "alignment"):
            yield f"umap_{color}", pl.umap(comparison, color=color)
    yield "sankey", pl.sankey(comparison)
    if "enrichment" in tables:
        yield "enrichment", pl.enrichment(tables["enrichment"])
    for number, pair in enumerate(comparison.pairs()[:MAX_HEATMAPS], 1):
        yield f"heatmap_{number}", pl.heatmap(comparison, species=pair)
