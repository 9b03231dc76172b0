"""Figures of triku's gene selection."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellkin import keys
from cellkin.errors import InputError
from cellkin.pl.style import BLUE, COLUMN, GREY, ORANGE, SMALL, canvas, literal
from cellkin.pp import triku_distributions

BARS = 60


def triku_scores(adata: AnnData, *, ax: Axes | None = None) -> Figure:
    """Plot each gene's score against its mean, with the selection marked."""
    if keys.TRIKU not in adata.uns:
        raise InputError("This atlas has no triku scores. Run ck.pp.triku(adata) first.")
    genes = adata.var[list(keys.TRIKU_COLUMNS.values())].set_axis(list(keys.TRIKU_COLUMNS), axis=1)
    genes = genes[genes["mean"] > 0]
    figure, ax = canvas(ax, COLUMN, 2.6)
    for selected, color, name in ((False, GREY, "other"), (True, ORANGE, "selected")):
        group = genes[genes["selected"] == selected]
        label = f"{name} ({len(group):,})"
        ax.scatter(group["mean"], group["score"], s=2, c=color, lw=0, label=label, rasterized=True)
    ax.set(xscale="log", xlabel="mean expression", ylabel="triku score")
    ax.legend(frameon=False, markerscale=2.5, fontsize=SMALL)
    return figure


def triku_gene(adata: AnnData, gene: str, *, ax: Axes | None = None) -> Figure:
    """Plot a gene's sums over neighbourhoods, beside those that random cells would give."""
    table = triku_distributions(adata, gene)
    table = table.iloc[: np.flatnonzero(table[["observed", "expected"]].max(axis=1) > 1e-5)[-1] + 2]
    bars = table.groupby(table.index // -(-len(table) // BARS)).agg(
        {"sum": "min", "observed": "sum", "expected": "sum"}
    )
    figure, ax = canvas(ax, COLUMN, 2.3)
    for column, color in (("expected", BLUE), ("observed", ORANGE)):
        ax.fill_between(
            bars["sum"], bars[column], step="mid", color=color, alpha=0.6, lw=0, label=column
        )
    ax.set(xlabel="sum over a cell and its neighbours", ylabel="share of expressing cells")
    ax.title.set_text(literal(gene))
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize=SMALL)
    return figure
