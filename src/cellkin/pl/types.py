"""Figures of the matches between types."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from cellkin import tl
from cellkin.errors import InputError
from cellkin.pl import style
from cellkin.pl.arrangement import Chosen, choose_species, choose_types, species_colors, type_colors
from cellkin.pl.style import FONT, LETTER, LINE, PAGE, SMALL, canvas, footnote, room_for, shortened
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.types.scores import MATCH, match_matrix, matched_pairs, score_matrix

MAX_IN_HEATMAP, MAX_IN_SANKEY, MAX_COLUMNS = 42, 45, 4  # what fits on a page
MIN_NODE, NODE_GAP = 0.45, 0.15  # in scores
MAX_ROWS, MAX_IN_FAMILY, FAMILY_WIDTH = 64, 21, 2.4  # lines of a page; the last is in inches


def heatmap(
    joint: Joint,
    labels: Labels = None,
    *,
    species: Sequence[str] | None = None,
    types: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the type scores of two species, by default the first pair, with matches lined up."""
    comparison = as_comparison(joint, labels)
    if len(pair := species or comparison.pairs()[0]) != 2:
        raise InputError(f"A heat map is of two species, not of {species}.")
    comparison.check_aligned(*pair)
    shown = choose_types(comparison, pair, types, MAX_IN_HEATMAP)
    rows, columns = names = [list(map(shortened, shown.names(comparison, name))) for name in pair]
    if not (rows and columns):
        raise InputError("A heat map needs a type of each species in types=.")
    step = np.clip(2 / max(len(rows), len(columns)), 0.1, 0.3)
    figure, ax = canvas(
        ax, 1.1 + room_for(rows) + step * len(columns), 0.8 + room_for(columns) + step * len(rows)
    )
    chosen = np.ix_(*shown.codes.values())
    image = ax.imshow(
        score_matrix(comparison, *pair)[chosen],
        cmap="Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none",
    )
    y, x = np.nonzero(match_matrix(comparison, *pair)[chosen])
    ax.scatter(x, y, s=10, color="white", edgecolors="black", linewidths=0.5)
    for axis, name, own, turn in zip((ax.yaxis, ax.xaxis), pair, names, (0, 90), strict=True):
        axis.set_ticks(range(len(own)), own, rotation=turn)
        axis.set_label_text(shortened(name))
    style.color_bar(figure, ax, image, "type score")
    footnote(figure, ax, "A dot marks a match." + shown.left_out)
    return figure


def sankey(
    joint: Joint,
    labels: Labels = None,
    *,
    species: Sequence[str] | None = None,
    types: Chosen = None,
    min_score: float = 0,
    ax: Axes | None = None,
) -> Figure:
    """Plot each species as a column of types, and each match as a band as wide as its score.

    Bands join neighbouring columns. A reference goes in the middle, unless `species` gives the order.
    """
    comparison = as_comparison(joint, labels)
    columns = list(species[:MAX_COLUMNS]) if species else _columns(comparison)
    shown = choose_types(
        comparison, choose_species(comparison, columns, MAX_COLUMNS), types, MAX_IN_SANKEY
    )
    flows = {}
    for a, b in pairwise(columns):
        if (a, b) in comparison.directions():
            scores = score_matrix(comparison, a, b) * match_matrix(comparison, a, b)
            flows[a, b] = (scores * (scores >= min_score))[np.ix_(shown.codes[a], shown.codes[b])]
    most = 28 if len(columns) < 4 else 20
    names = {
        name: [shortened(one, most) for one in shown.names(comparison, name)] for name in columns
    }
    rooms = np.array([room_for(own) + 0.1 for own in names.values()])
    gap = min(1.3, (PAGE - 0.3 - rooms.sum()) / max(len(columns) - 1, 1))
    lefts = (
        np.cumsum(rooms + gap) - rooms - gap
    )  # in inches; each type is a box with its name in it
    heights = {}
    for name in columns:
        widths = [flow.sum(axis=int(a == name)) for (a, b), flow in flows.items() if name in (a, b)]
        heights[name] = np.max([np.full(len(names[name]), MIN_NODE), *widths], axis=0)
    tallest = max(np.sum(own + NODE_GAP) for own in heights.values())
    unit = min(LINE / MIN_NODE, 7.8 / tallest)  # inches to a score of 1, of which a name needs LINE
    heights = {name: np.maximum(own * unit, 0.09) for name, own in heights.items()}
    tops = {
        name: np.cumsum(own + 0.025) - own - np.sum(own + 0.025) / 2
        for name, own in heights.items()
    }
    reach = max(-own.min(initial=0) for own in tops.values()) + 0.05
    figure, ax = canvas(ax, lefts[-1] + rooms[-1] + 0.3, 2 * reach + 0.7)
    colors = {
        s: [type_colors(comparison)[s, n] for n in shown.names(comparison, s)] for s in columns
    }
    bands, shades = [], []
    for (a, b), flow in flows.items():
        rows, targets = np.nonzero(flow := flow * unit)
        starts = (tops[a][:, None] + flow.cumsum(axis=1) - flow)[rows, targets]
        ends = (tops[b] + flow.cumsum(axis=0) - flow)[rows, targets]
        left, right = lefts[columns.index(b)] - gap, lefts[columns.index(b)]
        bands += [
            _band(left, right, *one) for one in zip(starts, ends, flow[rows, targets], strict=True)
        ]
        shades += [colors[a][row] for row in rows]
    ax.add_collection(PolyCollection(bands, facecolors=shades, alpha=0.6))
    for name, left, room in zip(columns, lefts, rooms, strict=True):
        ax.bar(left, heights[name], room, tops[name], align="edge", color=colors[name], alpha=0.3)
        for text, middle in zip(names[name], tops[name] + heights[name] / 2, strict=True):
            ax.text(
                left + room / 2, middle, text, ha="center", va="center", size=SMALL, in_layout=False
            )
    ax.set_xticks(
        lefts + rooms / 2, [shortened(name, 16) for name in columns], weight="bold", size=FONT
    )
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelleft=False)
    ax.set(xlim=(0, lefts[-1] + rooms[-1]), ylim=(reach, -reach), frame_on=False)
    footnote(figure, ax, "Each band is a match, as wide as its score." + shown.left_out)
    return figure


def _columns(comparison: Comparison) -> list[str]:
    """The species' own order, except that a reference goes in the middle of three."""
    if len(comparison.pairs()) == len(list(combinations(comparison.species, 2))):
        return choose_species(comparison, None, MAX_COLUMNS)
    (hub,) = choose_species(comparison, None, 1)
    first, *rest = (name for name in comparison.species if name != hub)
    return [first, hub, *rest[:1]]


def _band(left: float, right: float, start: float, end: float, width: float) -> np.ndarray:
    along = np.linspace(0, 1, 30)
    upper = np.column_stack(
        [left + along * (right - left), start + (end - start) * along**2 * (3 - 2 * along)]
    )
    return np.vstack([upper, upper[::-1] + np.array([0, width])])


def families(
    joint: Joint,
    labels: Labels = None,
    *,
    species: Sequence[str] | None = None,
    types: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot each family of types as a graph: a dot for each type, and an arc for each match."""
    comparison = as_comparison(joint, labels)
    columns = choose_species(comparison, species, len(comparison.species))
    shown = choose_types(comparison, columns, types, comparison.joint.n_obs)
    table = tl.families(comparison)
    wanted = {(name, own) for name in columns for own in shown.names(comparison, name)}
    table = table[[key in wanted for key in zip(table["species"], table["type"], strict=True)]]
    if table.empty:
        raise InputError("None of these types matches another, so there are no families to plot.")
    nodes, titles = _place_families(table, comparison.species)
    n_columns, n_rows = nodes["column"].max() + 1, nodes["row"].max() + 1
    figure, ax = canvas(ax, n_columns * FAMILY_WIDTH, n_rows * LINE + 0.6)
    spots = np.column_stack([nodes["column"] * FAMILY_WIDTH + 0.45, nodes["row"]])
    places = dict(
        zip(zip(nodes["species"], nodes["type"], strict=True), range(len(nodes)), strict=True)
    )
    arcs, widths, turn = [], [], np.linspace(0, np.pi, 20)
    for a, type_a, b, type_b, score in matched_pairs(comparison)[[*MATCH, "score"]].to_numpy():
        ends = [places.get((a, type_a), -1), places.get((b, type_b), -1)]
        if min(ends) >= 0 and nodes["family"].iat[ends[0]] == nodes["family"].iat[ends[1]]:
            (x, first), (_, second) = spots[ends]
            bulge = min(0.42, 0.1 * abs(second - first) ** 0.6)
            arcs.append(
                np.column_stack(
                    [x - bulge * np.sin(turn), first + (second - first) * (1 - np.cos(turn)) / 2]
                )
            )
            widths.append(0.2 + 1.3 * score)
    ax.add_collection(LineCollection(arcs, linewidths=widths, colors="#777777", alpha=0.7))
    ax.scatter(
        spots[:, 0], spots[:, 1], s=16, c=nodes["species"].map(species_colors(comparison)), zorder=2
    )
    most = int((FAMILY_WIDTH - 0.55) / LETTER)
    for (x, y), name, own in zip(spots, nodes["species"], nodes["type"], strict=True):
        text = f"{shortened(own, most - min(len(name), 10) - 2)} ({shortened(name, 10)})"
        ax.text(x + 0.07, y, text, va="center", size=SMALL, in_layout=False)
    for column, row, title in titles:
        ax.text(column * FAMILY_WIDTH + 0.1, row, title, va="center", size=SMALL, weight="bold")
    ax.set(xlim=(0, max(n_columns * FAMILY_WIDTH, style.COLUMN)), ylim=(n_rows - 0.4, -0.6))
    ax.set_axis_off()
    absent = f" Not shown: {len(table) - len(nodes):,} smaller types." * (len(table) > len(nodes))
    footnote(
        figure,
        ax,
        "Dots are coloured by species, and an arc is a match, as wide as its score." + absent,
    )
    return figure


def _place_families(
    table: pd.DataFrame, species: list[str]
) -> tuple[pd.DataFrame, list[tuple[int, int, str]]]:
    """Fill the columns of a page with the families of the most species and cells."""
    ranked = table.groupby("family").agg({"n_species": "max", "n_cells": "sum"})
    ranked = ranked.sort_values(["n_species", "n_cells"], ascending=False, kind="stable")
    needed = len(table) + 2 * len(ranked)
    filled, parts, titles = (
        np.zeros(int(np.clip(needed // 16, 1, PAGE // FAMILY_WIDTH + 0.1)), int),
        [],
        [],
    )
    for number in ranked.index:
        own = table[table["family"] == number].nlargest(MAX_IN_FAMILY, "n_cells")
        own = own.iloc[np.argsort([species.index(name) for name in own["species"]], kind="stable")]
        if filled[column := int(filled.argmin())] + len(own) < MAX_ROWS:
            titles.append((column, filled[column], f"Family {number}"))
            parts.append(own.assign(column=column, row=filled[column] + 1 + np.arange(len(own))))
            filled[column] += len(own) + 2
    return pd.concat(parts), titles
