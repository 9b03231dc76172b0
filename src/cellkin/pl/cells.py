"""Figures on the joint UMAP."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from cellkin import keys
from cellkin.errors import InputError, unknown
from cellkin.pl import style
from cellkin.pl.arrangement import (
    Chosen,
    choose_species,
    choose_types,
    color_numbers,
    species_colors,
)
from cellkin.pl.style import BLUE, COLUMN, GREY, ORANGE, PAGE, SMALL, canvas, footnote, shortened
from cellkin.tl import transfer_expression, transfer_labels
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.genes.one_gene import closest_homologs
from cellkin.tl.genes.programs import learn_programs

MAX_POINTS = 60_000
KEYS = string.ascii_uppercase  # one for each line of the legend; numbers would pass for clusters
BADGE = 0.045  # the width of a type's letter, as a share of the map's


def umap(
    joint: Joint,
    labels: Labels = None,
    *,
    color: str = "label",
    species: Sequence[str] | None = None,
    types: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the joint UMAP.

    `color` is `"label"`, `"species"`, `"confidence"`, a column of numbers such as `"alignment"`, a
    program such as `"program 3"`, or a gene. In other species, a gene's closest homolog is shown.
    """
    comparison = as_comparison(joint, labels)
    among, cells = _chosen_cells(comparison, species, types)
    if color == "label":
        return _by_type(comparison, among, cells, ax)
    if color == "species":
        colors = {name: species_colors(comparison)[name] for name in among}
        shades = np.zeros((comparison.joint.n_obs, 3))
        for name, shade in colors.items():
            shades[comparison.cells(name)] = to_rgb(shade)
        names = {shortened(name, 20): shade for name, shade in colors.items()}
        figure, ax = _scatter(comparison, cells, shades, ax, 0.3 + style.room_for(list(names)))
        style.legend(ax, names)
        return figure
    values, title = _numbers(comparison, color)
    figure, ax = _scatter(comparison, cells, values, ax, 0.6, cmap="viridis", plotnonfinite=False)
    style.color_bar(figure, ax, ax.collections[-1], title)
    return figure


def _numbers(comparison: Comparison, color: str) -> tuple[np.ndarray, str]:
    obs, values = comparison.joint.obs, np.full(comparison.joint.n_obs, np.nan)
    if color in obs:
        if obs[color].dtype.kind not in "iuf":
            raise InputError(f"Column {color!r} holds labels. Give it as labels=, not as color=.")
        return obs[color].to_numpy(float, na_value=np.nan), shortened(color)
    if color == "confidence":
        return best_confidence(comparison, transfer_labels(comparison)), color
    if color.startswith("program "):
        found = comparison.joint.obsm.get(keys.PROGRAMS)
        found = learn_programs(comparison, 0).activities if found is None else found
        if color not in (names := [f"program {n + 1}" for n in range(found.shape[1])]):
            raise unknown("program", color, names)
        return found[:, names.index(color)], f"activity of {color}"
    genes = closest_homologs(comparison, color)
    for name, place in genes.items():
        values[comparison.cells(name)] = comparison.gene_values(name, np.array([place])).toarray()[
            :, 0
        ]
    symbols = dict.fromkeys(
        comparison.gene_names[keys.SYMBOL][comparison.genes(s)[g]] for s, g in genes.items()
    )
    return values, f"log2 {shortened(', '.join(symbols), 30)}"


def best_confidence(comparison: Comparison, cells: pd.DataFrame) -> np.ndarray:
    """Each cell's highest confidence in the table of `transfer_labels`, or NaN."""
    values = np.full(comparison.joint.n_obs, np.nan)
    for (name, _), own in cells.groupby(["species", "other_species"])["confidence"]:
        values[comparison.cells(name)] = np.fmax(values[comparison.cells(name)], own.to_numpy())
    return values


def gene_overlap(
    joint: Joint,
    gene_a: str,
    gene_b: str,
    *,
    species: tuple[str, str] | None = None,
    types: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot where two genes of different species are expressed, each carried over to all cells.

    `species` says whose genes they are, where several species have their names.
    """
    comparison, levels = as_comparison(joint), []
    for gene, owner in zip((gene_a, gene_b), species or (None, None), strict=True):
        table = transfer_expression(comparison, gene, species=owner)
        # A cell without a counterpart takes on next to nothing.
        carried = table["expression"] * np.minimum(1, 5 * table["alignment"].fillna(1))
        carried = carried.fillna(0).to_numpy()
        levels.append(
            np.minimum(1, carried / max(np.quantile(carried, 0.995), carried.max() / 2, 1e-9))
        )
    a, b = levels
    corners = {
        "neither": "#E4E4E4",
        shortened(gene_a, 16): BLUE,
        f"{shortened(gene_b, 16)} ": ORANGE,
        "both": "#1A1A1A",
    }
    mix = np.column_stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b])
    shades = (mix @ [to_rgb(shade) for shade in corners.values()]).clip(0, 1)
    figure, ax = _scatter(comparison, _chosen_cells(comparison, None, types)[1], shades, ax, 0.8)
    style.legend(ax, corners)
    return figure


def _chosen_cells(
    comparison: Comparison, species: Sequence[str] | None, types: Chosen
) -> tuple[list[str], np.ndarray]:
    if keys.UMAP not in comparison.joint.obsm:
        raise InputError(
            "This result has no UMAP. Map without --graph-only, or run scanpy.tl.umap on it."
        )
    among = choose_species(comparison, species, len(comparison.species))
    cells = [comparison.cells(name) for name in among]
    if types is not None:
        codes = choose_types(comparison, among, types, comparison.joint.n_obs).codes
        cells = [
            own[np.isin(comparison.types[s].labels.codes, codes[s])]
            for s, own in zip(among, cells, strict=True)
        ]
    return among, np.concatenate(cells)


def drawn_cells(comparison: Comparison, cells: np.ndarray) -> np.ndarray:
    """At most `MAX_POINTS` of these cells, with rare types whole. No species is drawn last."""
    rng = np.random.default_rng(0)
    cells = rng.permutation(cells)
    if len(cells) > MAX_POINTS:
        groups = np.zeros(comparison.joint.n_obs, np.int64)
        for number, types in enumerate(comparison.types.values()):
            groups[types.cells] = (
                types.labels.codes.astype(np.int64) * len(comparison.types) + number
            )
        by_group = pd.Series(cells).groupby(groups[cells])
        turns = by_group.cumcount() / np.sqrt(by_group.transform("size"))
        cells = cells[np.sort(np.argsort(turns.to_numpy(), kind="stable")[:MAX_POINTS])]
    return cells


def _scatter(
    comparison: Comparison,
    cells: np.ndarray,
    colors: np.ndarray,
    ax: Axes | None,
    beside: float,
    side: float = COLUMN - 0.7,
    **options: Any,
) -> tuple[Figure, Axes]:
    figure, ax = canvas(ax, side + beside, side + 0.15)
    shown, spots = drawn_cells(comparison, cells), np.asarray(comparison.joint.obsm[keys.UMAP])
    dots: dict[str, Any] = {
        "s": np.clip(1000 * side**2 / max(len(shown), 1), 0.3, 8),
        "lw": 0,
        "rasterized": True,
    }
    if colors.ndim == 1:
        ax.scatter(*spots[shown[np.isnan(colors[shown])], :2].T, color="#E4E4E4", **dots)
    ax.scatter(spots[shown, 0], spots[shown, 1], c=colors[shown], **dots, **options)
    ax.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    if len(shown) < len(cells):
        footnote(figure, ax, f"{len(shown):,} of {len(cells):,} cells, with rare types kept whole.")
    return figure, ax


def _by_type(
    comparison: Comparison, species: list[str], cells: np.ndarray, ax: Axes | None
) -> Figure:
    """Matching types share a colour and a letter, which the legend explains."""
    numbers = np.full(comparison.joint.n_obs, -1)
    members: dict[int, dict[str, list[str]]] = {}
    for name in species:
        types = comparison.types[name]
        own = [color_numbers(comparison)[name, label] for label in types.names]
        numbers[types.cells] = np.append(own, -1)[types.labels.codes]
        for code in np.unique(
            types.labels.codes[np.isin(types.cells, cells) & (types.labels.codes >= 0)]
        ):
            members.setdefault(own[code], {}).setdefault(types.names[code], []).append(name)
    named = sorted(members)[: len(KEYS)]
    palette = np.tile(to_rgb(GREY), (numbers.max() + 2, 1))
    palette[named] = [to_rgb(style.color(number)) for number in named]
    entries = {
        f"{KEYS[n]}  {_entry(members[number])}": style.color(number)
        for n, number in enumerate(named)
    }
    beside = min(0.3 + 0.85 * style.room_for(list(entries)), PAGE - 3.7)
    figure, ax = _scatter(comparison, cells, palette[numbers], ax, beside, 3.7)
    style.legend(ax, entries)
    spots = np.asarray(comparison.joint.obsm[keys.UMAP])[cells, :2]
    _write_keys(ax, [spots[numbers[cells] == number] for number in named])
    if len(members) > len(named):
        footnote(
            figure,
            ax,
            f"Not named, and grey: {len(members) - len(named):,} smaller types or sets of matching types.",
        )
    return figure


def _entry(species_by_name: dict[str, list[str]]) -> str:
    def whose(own: list[str]) -> str:
        return (
            ", ".join(shortened(name, 10) for name in own)
            if len(own) < 3
            else f"{len(own)} species"
        )

    most, (first, *others) = 34 if len(species_by_name) == 1 else 17, species_by_name.items()
    text = f"{shortened(first[0], most)} ({whose(first[1])})"
    if len(others) == 1:
        return f"{text}, {shortened(others[0][0], most)} ({whose(others[0][1])})"
    return text + f" and {len(others)} matching types" * bool(others)


def _write_keys(ax: Axes, groups: list[np.ndarray]) -> None:
    """Each letter goes on the middle of its cells, or at the nearest free spot, with a line to it."""
    corner, size = (
        np.array([ax.get_xlim()[0], ax.get_ylim()[0]]),
        np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1),
    )
    steps = np.arange(600)
    spiral = (
        0.3
        * BADGE
        * np.sqrt(steps)[:, None]
        * np.column_stack([np.cos(2.4 * steps), np.sin(2.4 * steps)])
    )
    taken = np.full((1, 2), -1.0)
    for key, own in zip(KEYS, groups, strict=False):
        middle = own[np.argmin(np.sum((own - np.median(own, axis=0)) ** 2, axis=1))]
        tries = np.clip((middle - corner) / size + spiral, BADGE / 2, 1 - BADGE / 2)
        spot = tries[np.argmax((abs(tries[:, None] - taken) > BADGE).any(axis=2).all(axis=1))]
        taken, at = np.vstack([taken, spot]), corner + spot * size
        ax.plot(*np.column_stack([middle, at]), color="black", lw=0.3, scalex=False, scaley=False)
        badge = {"boxstyle": "round,pad=0.1", "fc": "white", "lw": 0, "alpha": 0.75}
        ax.text(
            at[0], at[1], key, ha="center", va="center", size=SMALL, bbox=badge, in_layout=False
        )
