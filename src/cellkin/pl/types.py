"""Figures of the type scores."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from cellkin.pl.arrangement import type_colors, type_order
from cellkin.pl.style import MAX_LABELLED, canvas, font_size, inches, shortened
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.types.scores import match_matrix, score_matrix

MIN_NODE, NODE_GAP, NODE_WIDTH = 0.35, 0.25, 0.03
LABEL_ROOM = 0.55


def heatmap(
    joint: Joint,
    labels: Labels = None,
    *,
    species: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the type scores of two species, by default the first pair, with matches lined up."""
    comparison = as_comparison(joint, labels)
    a, b = species or comparison.pairs()[0]
    comparison.check_aligned(a, b)
    rows, columns = type_order(comparison)[a], type_order(comparison)[b]
    most = max(len(rows), len(columns))
    figure, ax = canvas(
        ax, 3.2 + inches(most) * len(columns) / most, 2.2 + inches(most) * len(rows) / most
    )
    scores = score_matrix(comparison, a, b)[np.ix_(rows, columns)]
    image = ax.imshow(scores, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    y, x = np.nonzero(match_matrix(comparison, a, b)[np.ix_(rows, columns)])
    ax.scatter(x, y, s=font_size(most) ** 2 / 4, color="white", edgecolors="black", linewidths=0.5)
    for axis, name, codes, turn in ((ax.yaxis, a, rows, 0), (ax.xaxis, b, columns, 90)):
        shown = np.arange(0, len(codes), -(-len(codes) // MAX_LABELLED))
        names = [shortened(label) for label in comparison.types[name].names[codes[shown]]]
        axis.set_ticks(shown, names, size=font_size(most), rotation=turn)
        axis.set_label_text(shortened(name))
    figure.colorbar(image, ax=ax, label="score; a dot marks a match", shrink=min(1, 15 / most))
    return figure


def sankey(
    joint: Joint, labels: Labels = None, *, min_score: float = 0, ax: Axes | None = None
) -> Figure:
    """Plot each species as a column of types, and each match as a band as wide as its score."""
    comparison = as_comparison(joint, labels)
    columns, order, colors = (
        _column_order(comparison),
        type_order(comparison),
        type_colors(comparison),
    )
    flows = {}
    for a, b in comparison.directions():
        scores = (score_matrix(comparison, a, b) * match_matrix(comparison, a, b))[
            np.ix_(order[a], order[b])
        ]
        flows[a, b] = scores * (scores >= min_score)
    most = max(map(len, order.values()))
    figure, ax = canvas(ax, 3 + 2.6 * len(columns), 1.2 + 1.5 * inches(most))

    tops = {}
    for x, name in enumerate(columns):
        widths = [flow.sum(axis=1) for (a, _), flow in flows.items() if a == name]
        heights = np.max([np.full(len(order[name]), MIN_NODE), *widths], axis=0)
        ends = np.cumsum(heights + NODE_GAP)
        tops[name] = ends - heights - ends[-1] / 2
        names = comparison.types[name].names[order[name]]
        ax.bar(
            x,
            heights,
            NODE_WIDTH,
            tops[name],
            color=[colors[name, label] for label in names],
            zorder=2,
        )
        side = -1 if x == 0 else 1
        for place in range(0, len(names), -(-len(names) // MAX_LABELLED)):
            at = x + side * NODE_WIDTH, tops[name][place] + heights[place] / 2
            ax.text(
                *at,
                shortened(names[place]),
                ha="right" if x == 0 else "left",
                va="center",
                size=font_size(most),
            )

    for (a, b), flow in flows.items():
        left, right = columns.index(a), columns.index(b)
        if left < right:
            rows, targets = np.nonzero(flow)
            starts = (tops[a][:, None] + flow.cumsum(axis=1) - flow)[rows, targets]
            ends = (tops[b] + flow.cumsum(axis=0) - flow)[rows, targets]
            bands = [
                _band(left, right, *one)
                for one in zip(starts, ends, flow[rows, targets], strict=True)
            ]
            shades = [colors[a, label] for label in comparison.types[a].names[order[a][rows]]]
            ax.add_collection(
                PolyCollection(bands, facecolors=shades, alpha=0.55 if right == left + 1 else 0.15)
            )
    ax.set_xticks(range(len(columns)), map(shortened, columns), weight="bold")
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelleft=False)
    ax.set(xlim=(-LABEL_ROOM, len(columns) - 1 + LABEL_ROOM), frame_on=False)
    ax.margins(y=0.01)
    ax.yaxis.set_inverted(True)
    return figure


def _column_order(comparison: Comparison) -> list[str]:
    """The species' own order, except that a reference goes in the middle."""
    partners = {
        name: sum(a == name for a, _ in comparison.directions()) for name in comparison.species
    }
    columns, hub = list(comparison.species), max(partners, key=lambda name: partners[name])
    if partners[hub] > min(partners.values()):
        columns.remove(hub)
        columns.insert(len(columns) // 2, hub)
    return columns


def _band(left: int, right: int, start: float, end: float, width: float) -> np.ndarray:
    along = np.linspace(0, 1, 30)
    upper = np.column_stack(
        [left + along * (right - left), start + (end - start) * along**2 * (3 - 2 * along)]
    )
    return np.vstack([upper, upper[::-1] + np.array([0, width])])
