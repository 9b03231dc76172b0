"""Figures of the genes behind a match."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellkin import keys
from cellkin.errors import InputError
from cellkin.pl.arrangement import type_order
from cellkin.pl.style import BLUE, canvas, font_size, inches, shortened
from cellkin.tl import gene_pairs
from cellkin.tl.comparison import Joint, Labels, as_comparison
from cellkin.tl.genes.markers import type_markers

DOT_AREA = 1.5  # at full share, in squares of the font size


def dotplot(
    joint: Joint,
    labels: Labels = None,
    *,
    types: dict[str, str],
    n_pairs: int = 12,
    ax: Axes | None = None,
) -> Figure:
    """Plot the best gene pairs of two types, such as `{"human": "beta", "mouse": "beta"}`.

    Each row is a pair, and each species' types show its own gene of it. A dot's area is the share
    of cells that express the gene, and its colour is their mean against the gene's highest.
    """
    comparison = as_comparison(joint, labels)
    pairs = gene_pairs(comparison, types=types).head(n_pairs)
    if pairs.empty:
        raise InputError(f"The types {types} have no gene pairs to plot.")
    order = {species: type_order(comparison)[species] for species in types}
    n_columns = sum(map(len, order.values())) + 1
    figure, ax = canvas(ax, 3.6 + inches(n_columns), 2.2 + inches(len(pairs)))
    size, start = font_size(n_columns), 0
    ticks: dict[int, str] = {}
    for end, (species, codes) in zip("ab", order.items(), strict=True):
        genes = pd.Index(comparison.gene_names[keys.GENE][comparison.genes(species)]).get_indexer(
            pairs[f"gene_{end}"]
        )
        names = comparison.types[species].names[codes]
        found = (type_markers(comparison, species, name) for name in names)
        mean, share = np.stack([(one.mean[genes], one.share[genes]) for one in found], axis=1)
        x, y = np.meshgrid(start + np.arange(len(codes)), range(len(genes)), indexing="ij")
        level = mean / mean.max(axis=0)
        dots = ax.scatter(
            x, y, DOT_AREA * size**2 * share, level, cmap="Blues", vmin=0, vmax=1, ec="grey", lw=0.3
        )
        ticks |= dict(enumerate(map(shortened, names), start))
        ax.text(
            x.mean(),
            1.01,
            shortened(species),
            ha="center",
            weight="bold",
            transform=ax.get_xaxis_transform(),
        )
        start += len(codes) + 1
    ax.axvline(len(next(iter(order.values()))), color="grey", lw=0.6)
    ax.set_xticks(list(ticks), ticks.values(), rotation=90, size=size)
    ax.set_yticks(
        range(len(pairs)),
        pairs["symbol_a"].map(shortened) + " / " + pairs["symbol_b"].map(shortened),
        size=9,
    )
    ax.set(xlim=(-1, n_columns), ylim=(len(pairs), -1))
    figure.colorbar(dots, ax=ax, label="relative mean (area: share of cells)", shrink=0.9)
    return figure


def enrichment(table: pd.DataFrame, *, n_sets: int = 15, ax: Axes | None = None) -> Figure:
    """Plot the most significant rows of a table from `ck.tl.enrichment`."""
    if not isinstance(table, pd.DataFrame) or "gene_set" not in table:
        raise InputError("ck.pl.enrichment takes the table that ck.tl.enrichment returns.")
    best = table.sort_values("p_value", kind="stable").head(n_sets)
    figure, ax = canvas(ax, 8, 1 + inches(max(len(best), 3)))
    bars = ax.barh(
        range(len(best)), -np.log10(best["q_value"].to_numpy(float).clip(min=1e-300)), color=BLUE
    )
    matches = best["type"].map(shortened) + " / " + best["other_type"].map(shortened)
    ax.bar_label(
        bars,
        [f"{match} ({n})" for match, n in zip(matches, best["n_genes"], strict=True)],
        padding=3,
        size=8,
    )
    ax.set_yticks(range(len(best)), best["gene_set"].map(shortened), size=9)
    ax.set(
        xlabel="-log10 of the q-value; labels give the match and its genes in the set", xmargin=0.6
    )
    ax.yaxis.set_inverted(True)
    return figure
