"""Figures of the genes behind a match."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellkin import keys
from cellkin.errors import InputError
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.pl import style
from cellkin.pl.arrangement import Chosen, Shown, choose_species, choose_types
from cellkin.pl.style import BLUE, GREY, LINE, ORANGE, SMALL, canvas, footnote, room_for, shortened
from cellkin.tl import gene_pairs
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.genes.markers import type_markers
from cellkin.tl.genes.paralogs import is_substitution, tested_genes

DOT_AREA = 45  # square points, at full share
MAX_IN_DOTPLOT = 20  # types a species
MAX_NAMED = 18  # substitutions


def dotplot(
    joint: Joint,
    labels: Labels = None,
    *,
    types: dict[str, str],
    n_pairs: int = 12,
    among: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the best gene pairs of two types, such as `{"human": "beta", "mouse": "beta"}`.

    Each row is a pair, and each species' types show its own gene of it. `among` chooses those types.
    A dot's area is the share of cells that express the gene, and its colour is their mean against
    the gene's highest.
    """
    comparison = as_comparison(joint, labels)
    pairs = gene_pairs(comparison, types=types).head(n_pairs)
    if pairs.empty:
        raise InputError(f"The types {types} have no gene pairs to plot.")
    shown = choose_types(comparison, list(types), among, MAX_IN_DOTPLOT)
    for name, own in types.items():
        if (code := comparison.types[name].code(str(own))) not in shown.codes[name]:
            shown.codes[name] = np.append(code, shown.codes[name])
    rows = [
        f"{shortened(a, 16)} / {shortened(b, 16)}"
        for a, b in zip(pairs["symbol_a"], pairs["symbol_b"], strict=True)
    ]
    figure, ax, places = types_by_rows(comparison, shown, rows, ax, 1.3)
    for end, (species, x) in zip("ab", places.items(), strict=True):
        genes = pd.Index(comparison.gene_names[keys.GENE][comparison.genes(species)]).get_indexer(
            pairs[f"gene_{end}"]
        )
        found = (
            type_markers(comparison, species, name) for name in shown.names(comparison, species)
        )
        mean, share = np.stack([(one.mean[genes], one.share[genes]) for one in found], axis=1)
        spots = np.meshgrid(x, range(len(genes)), indexing="ij")
        dots = ax.scatter(
            spots[0],
            spots[1],
            DOT_AREA * share,
            mean / mean.max(axis=0),
            cmap="Blues",
            vmin=0,
            vmax=1,
            ec="grey",
            lw=0.3,
        )
    key = [
        ax.scatter([], [], DOT_AREA * share, color=GREY, lw=0, label=f"{share:.0%}")
        for share in (0.1, 0.5, 1)
    ]
    ax.legend(
        handles=key,
        title="share of cells",
        title_fontsize=SMALL,
        fontsize=SMALL,
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 0),
    )
    style.color_bar(figure, ax, dots, "mean, against the highest")
    if shown.left_out:
        footnote(figure, ax, shown.left_out)
    return figure


def types_by_rows(
    comparison: Comparison, shown: Shown, rows: list[str], ax: Axes | None, beside: float
) -> tuple[Figure, Axes, dict[str, np.ndarray]]:
    """Axes with each species' types along the bottom, and the place of each type."""
    names = {
        s: list(map(shortened, shown.names(comparison, s)))
        for s in shown.codes
        if len(shown.codes[s])
    }
    starts = np.cumsum([0, *(len(own) + 1 for own in names.values())])
    places = {
        name: start + np.arange(len(names[name]))
        for name, start in zip(names, starts, strict=False)
    }
    every = [name for own in names.values() for name in own]
    figure, ax = canvas(
        ax,
        beside + room_for(rows) + max(LINE * starts[-1], 0.8 * len(names)),
        0.7 + max(room_for(every), 0.6) + LINE * max(len(rows), 11),
    )
    ax.set_xticks(np.concatenate(list(places.values())), every, rotation=90)
    ax.set_yticks(range(len(rows)), rows)
    for name, x in places.items():
        ax.text(
            x.mean(),
            1.01,
            shortened(name, 10),
            ha="center",
            va="bottom",
            size=SMALL,
            weight="bold",
            transform=ax.get_xaxis_transform(),
        )
    for start in starts[1:-1]:
        ax.axvline(start - 1, color="grey", lw=0.5)
    ax.set(xlim=(-0.7, starts[-1] - 1.3), ylim=(len(rows) - 0.3, -0.7))
    return figure, ax, places


def paralogs(
    joint: Joint,
    orthologs: Homology = None,
    *,
    species: Sequence[str] | None = None,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot each gene's correlation with its best paralog against that with its ortholog.

    The leading rows of `ck.tl.paralog_substitutions`, whose other arguments these are, are named.
    """
    comparison = as_comparison(joint)
    among = choose_species(comparison, species, len(comparison.species))
    table = tested_genes(comparison, orthologs, sequences, gene_map)
    table = table[
        table["species"].isin(among) & (table["other_species"].isin(among) | (len(among) == 1))
    ]
    found, axes = (
        table[is_substitution(table)].sort_values("score", ascending=False),
        ["ortholog_correlation", "paralog_correlation"],
    )
    named = found.head(MAX_NAMED).sort_values(axes[1], ascending=False)
    texts = [
        f"{shortened(a, 18)} → {shortened(b, 18)}"
        for a, b in named[["symbol", "paralog_symbol"]].to_numpy()
    ]
    figure, ax = canvas(ax, 3.1 + room_for(texts), 3.3)
    ax.axline((0, 0), slope=1, color="black", lw=0.4)
    ax.scatter(table[axes[0]], table[axes[1]], s=2, color=GREY, lw=0, rasterized=True)
    ax.scatter(found[axes[0]], found[axes[1]], s=7, color=ORANGE, lw=0)
    line = {"arrowstyle": "-", "lw": 0.25, "color": "#555555", "relpos": (0, 0.5), "shrinkB": 1}
    for place, (text, spot) in enumerate(zip(texts, named[axes].to_numpy(float), strict=True)):
        at = 1.04, 0.98 - place / MAX_NAMED
        ax.annotate(
            text,
            tuple(spot),
            at,
            textcoords="axes fraction",
            va="center",
            size=SMALL,
            arrowprops=line,
        )
    ax.set(
        xlim=(-1, 1),
        ylim=(-1, 1),
        xlabel="correlation with the ortholog",
        ylabel="correlation with the best paralog",
    )
    footnote(
        figure,
        ax,
        f"Orange marks {len(found):,} substitutions among {len(table):,} genes. "
        f"The {len(named)} strongest are named, as gene → paralog.",
    )
    return figure


def enrichment(table: pd.DataFrame, *, n_sets: int = 15, ax: Axes | None = None) -> Figure:
    """Plot the most significant rows of a table from `ck.tl.enrichment`."""
    if not isinstance(table, pd.DataFrame) or "gene_set" not in table:
        raise InputError("ck.pl.enrichment takes the table that ck.tl.enrichment returns.")
    best = table.sort_values("p_value", kind="stable").head(n_sets)
    sets = [shortened(name, 40) for name in best["gene_set"]]
    matches = [
        f"{shortened(a, 18)} / {shortened(b, 18)} ({n})"
        for a, b, n in best[["type", "other_type", "n_genes"]].to_numpy()
    ]
    figure, ax = canvas(
        ax, 2.2 + room_for(sets) + room_for(matches), 0.9 + 1.2 * LINE * max(len(best), 3)
    )
    ax.barh(
        range(len(best)), -np.log10(best["q_value"].to_numpy(float).clip(min=1e-300)), color=BLUE
    )
    ax.set_yticks(range(len(best)), sets)
    for row, match in enumerate(matches):
        ax.text(1.02, row, match, va="center", size=SMALL, transform=ax.get_yaxis_transform())
    ax.set(xlabel="-log10 of the q-value", ylim=(max(len(best), 1) - 0.4, -0.6))
    footnote(
        figure,
        ax,
        f"The best {len(best)} of {len(table):,} rows. On the right are the match and its genes in the set.",
    )
    return figure
