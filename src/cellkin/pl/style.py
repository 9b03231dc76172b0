"""What all figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#BBBBBB"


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
