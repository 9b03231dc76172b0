"""What all figures share."""

from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"
# Okabe and Ito's colours, then Paul Tol's muted ones: both sets are safe for colour-blind readers.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#DDCC77", "#882255", "#44AA99", "#999933", "#AA4499", "#117733", "#CC6677"),
)
SHADES = [(0, 0), (0, 0.45), (1, 0.45), (0, 0.22), (1, 0.22)]  # toward black or white, and how far
MAX_LABEL = 32  # characters
MAX_LABELLED = 200  # beyond this, an axis names only every few types


def canvas(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The axes that were given, or new ones of this size in inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def literal(label: object) -> str:
    """A user's text as matplotlib must be given it, so that `$` starts no formula."""
    return str(label).replace("$", r"\$")


def shortened(label: object) -> str:
    """A label for an axis: literal, and cut to a width that leaves room for the figure."""
    text = " ".join(str(label).split())
    return literal(text if len(text) <= MAX_LABEL else text[: MAX_LABEL - 1] + "…")


def color(number: int) -> str:
    """The palette's colours, and then darker and lighter rounds of them."""
    rounds, place = divmod(number, len(PALETTE))
    toward, share = SHADES[rounds % len(SHADES)]
    red, green, blue = ((1 - share) * part + share * toward for part in to_rgb(PALETTE[place]))
    return to_hex((red, green, blue))


def font_size(n_labels: int) -> float:
    return 9 if n_labels <= 40 else 6.5


def inches(n_labels: int) -> float:
    """The length of an axis on which this many labels do not touch."""
    return min(n_labels, MAX_LABELLED) * font_size(n_labels) / 72 * (2 if n_labels <= 40 else 1.25)
