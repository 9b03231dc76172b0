"""What all figures share. They are drawn at the size at which a journal prints them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

COLUMN, PAGE = 3.5, 7.2  # inches: one column of a journal, and both
FONT, SMALL = 7, 6  # points; journals ask for 5 to 7
LINE = 0.12  # inches that a line of small text takes
LETTER = 0.058  # and that a wide letter takes
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"
# Okabe and Ito's colours, then Paul Tol's muted ones: both sets are safe for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#DDCC77", "#882255", "#44AA99", "#999933", "#AA4499", "#117733", "#CC6677"),
)
# None is a type's colour, and they differ in lightness as well as in hue.
SPECIES_PALETTE = ("#2B2B3A", "#EE3377", "#8FE0E8", "#8A6A14", "#B9A8FF")
SHADES = [(0, 0), (0, 0.45), (1, 0.45), (0, 0.22), (1, 0.22)]  # toward black or white, and how far
MAX_LABEL = 28  # characters


class PaperFigure(Figure):
    """Saves its text as text, whatever the user's settings for other figures are."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "cellkin"}):
            options.setdefault("dpi", 300)
            super().savefig(*arguments, **options)


def new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt

    size = min(max(width, COLUMN), PAGE), height
    return plt.figure(figsize=size, layout="constrained", FigureClass=PaperFigure)


def canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The axes that were given, or new ones on a figure of this size in inches."""
    ax = ax or new_figure(width, height).subplots()
    ax.tick_params(labelsize=SMALL, length=2, pad=2)
    for label in (ax.xaxis.label, ax.yaxis.label, ax.title):
        label.set_fontsize(FONT)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def footnote(figure: Figure, ax: Axes, text: str) -> None:
    """Say how to read a figure, and what it leaves out."""
    wrapped = literal(textwrap.fill(text, int(figure.get_figwidth() / 0.048)))
    if isinstance(figure, PaperFigure):
        figure.supxlabel(wrapped, size=SMALL)
    else:
        ax.set_title(wrapped, size=SMALL)


def color_bar(figure: Figure, ax: Axes, colors: ScalarMappable, label: str) -> None:
    bar = figure.colorbar(
        colors, ax=ax, shrink=min(0.8, 1.6 / figure.get_figheight()), aspect=15, pad=0.02
    )
    bar.ax.tick_params(labelsize=SMALL, length=2)
    bar.set_label(label, size=SMALL)


def legend(ax: Axes, colors: Mapping[str, str], **options: Any) -> None:
    """Dots and their names, by default to the right of the axes."""
    dots = [Line2D([], [], ls="", marker="o", ms=4, color=shade) for shade in colors.values()]
    names = [f" {name}" for name in colors]  # a leading _ would hide an entry
    usual: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1, 1),
        "handletextpad": 0,
        "labelspacing": 0.3,
    }
    ax.legend(dots, names, frameon=False, fontsize=SMALL, **usual | options)


def literal(label: object) -> str:
    """A user's text as matplotlib must be given it, so that `$` starts no formula."""
    return str(label).replace("$", r"\$")


def shortened(label: object, most: int = MAX_LABEL) -> str:
    """A label that leaves room for the figure. Long names often differ only at their ends."""
    text = " ".join(str(label).split())
    return literal(
        text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
    )


def room_for(labels: Sequence[str]) -> float:
    """The inches that the longest of these takes."""
    return LETTER * max(map(len, labels), default=0)


def color(number: int, palette: Sequence[str] = PALETTE) -> str:
    """The palette's colours, and then darker and lighter rounds of them."""
    rounds, place = divmod(number, len(palette))
    toward, share = SHADES[rounds % len(SHADES)]
    red, green, blue = ((1 - share) * part + share * toward for part in to_rgb(palette[place]))
    return to_hex((red, green, blue))
