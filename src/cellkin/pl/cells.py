"""Figures on the joint UMAP."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from cellkin import keys
from cellkin.errors import InputError, unknown
from cellkin.pl import style
from cellkin.pl.arrangement import type_colors
from cellkin.pl.style import BLUE, GREY, ORANGE, canvas, shortened
from cellkin.tl import transfer_expression
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison

MAX_POINTS = 60_000
COLORINGS = ("label", "species", "alignment")


def umap(
    joint: Joint, labels: Labels = None, *, color: str = "label", ax: Axes | None = None
) -> Figure:
    """Plot the joint UMAP, coloured by `"label"`, `"species"` or `"alignment"`."""
    comparison = as_comparison(joint, labels)
    if color not in COLORINGS:
        raise unknown("colouring", color, COLORINGS)
    if color == "alignment":
        figure, ax = _scatter(
            comparison,
            comparison.joint.obs[keys.ALIGNMENT].to_numpy(),
            ax,
            cmap="viridis",
            vmin=0,
            vmax=1,
        )
        figure.colorbar(ax.collections[-1], ax=ax, label="alignment", shrink=0.6)
        return figure
    shades = np.tile(to_rgb(GREY), (comparison.joint.n_obs, 1))
    for number, (species, types) in enumerate(comparison.types.items()):
        own = [type_colors(comparison)[species, name] for name in types.names]
        palette = np.array([to_rgb(shade) for shade in (*own, GREY)])
        shades[types.cells] = (
            palette[types.labels.codes] if color == "label" else to_rgb(style.color(number))
        )
    figure, ax = _scatter(comparison, shades, ax)
    if color == "label":
        _name_types(comparison, ax)
    else:
        _legend(ax, {name: style.color(number) for number, name in enumerate(comparison.species)})
    return figure


def gene_overlap(
    joint: Joint,
    gene_a: str,
    gene_b: str,
    *,
    species: tuple[str, str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot where two genes of different species are expressed, each carried over to all cells."""
    comparison = as_comparison(joint)
    levels = []
    for gene, owner in zip((gene_a, gene_b), species or (None, None), strict=True):
        table = transfer_expression(comparison, gene, species=owner)
        # A cell without a counterpart takes on next to nothing.
        carried = (
            (table["expression"] * np.minimum(1, 5 * table["alignment"].fillna(1)))
            .fillna(0)
            .to_numpy()
        )
        levels.append(
            np.minimum(1, carried / max(np.quantile(carried, 0.995), carried.max() / 2, 1e-9))
        )
    a, b = levels
    corners = {"neither": "#E4E4E4", gene_a: BLUE, f"{gene_b} ": ORANGE, "both": "#1A1A1A"}
    mix = np.column_stack([(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b])
    figure, ax = _scatter(
        comparison, (mix @ [to_rgb(shade) for shade in corners.values()]).clip(0, 1), ax
    )
    _legend(ax, corners)
    return figure


def _scatter(
    comparison: Comparison, colors: np.ndarray, ax: Axes | None, **options: Any
) -> tuple[Figure, Axes]:
    if keys.UMAP not in comparison.joint.obsm:
        raise InputError(
            "This result has no UMAP. Map without --graph-only, or run scanpy.tl.umap on it."
        )
    # In random order, so that no species covers another.
    shown = np.random.default_rng(0).permutation(comparison.joint.n_obs)[:MAX_POINTS]
    figure, ax = canvas(ax, 6.4, 5.4)
    size = np.clip(25_000 / len(shown), 1, 25)
    x, y = comparison.joint.obsm[keys.UMAP][shown, :2].T
    ax.scatter(x, y, size, colors[shown], linewidths=0, rasterized=True, **options)
    ax.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    return figure, ax


def _legend(ax: Axes, colors: dict[str, str]) -> None:
    dots = [Line2D([], [], ls="", marker="o", color=shade) for shade in colors.values()]
    names = [f" {shortened(name)}" for name in colors]  # a leading _ would hide an entry
    ax.legend(dots, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0)


def _name_types(comparison: Comparison, ax: Axes) -> None:
    """Write each type's name on its cells, largest first, wherever there is still room."""
    positions = comparison.joint.obsm[keys.UMAP][:, :2]
    spots = []
    for types in comparison.types.values():
        for code in np.argsort(-types.sizes, kind="stable")[: style.MAX_LABELLED]:
            own = positions[types.cells[types.labels.codes == code]]
            middle = own[np.argmin(np.sum((own - np.median(own, axis=0)) ** 2, axis=1))]
            spots.append((len(own), shortened(types.names[code]), middle))
    size = style.font_size(len(spots))
    letter = np.ptp(positions, axis=0) * size / 72 / np.array([10, 4])  # the room that one takes
    written: list[tuple[str, np.ndarray]] = []
    for _, name, middle in sorted(spots, key=lambda spot: -spot[0]):
        # A name is not repeated close by, as matching types lie together.
        reach = (
            letter * [(len(name) + len(other)) / 2, 1] * (4 if other == name else 1)
            for other, _ in written
        )
        if not any(
            (abs(middle - at) < room).all() for (_, at), room in zip(written, reach, strict=True)
        ):
            written.append((name, middle))
            outline = [withStroke(linewidth=2, foreground="white")]
            ax.text(
                middle[0],
                middle[1],
                name,
                ha="center",
                va="center",
                size=size,
                path_effects=outline,
            )
