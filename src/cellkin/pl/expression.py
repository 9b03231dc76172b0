"""Figures of expression across species: programs, and trends in time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellkin import keys
from cellkin.errors import InputError
from cellkin.options import Seed, listed, seed_of
from cellkin.pl import style
from cellkin.pl.arrangement import Chosen, choose_species, choose_types, species_colors
from cellkin.pl.genes import types_by_rows
from cellkin.pl.style import SMALL, canvas, footnote, shortened
from cellkin.tl.comparison import Joint, Labels, as_comparison
from cellkin.tl.genes.programs import learn_programs
from cellkin.tl.genes.trends import aligned_time, gene_trends

MAX_SPECIES, MAX_COLUMNS, MAX_PANELS = 4, 38, 24  # what fits on a page


def programs(
    joint: Joint,
    labels: Labels = None,
    *,
    species: Sequence[str] | None = None,
    types: Chosen = None,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean activity of each of `ck.tl.programs` in each type, the most conserved first."""
    comparison = as_comparison(joint, labels)
    found, among = (
        learn_programs(comparison, seed_of(rng)),
        choose_species(comparison, species, MAX_SPECIES),
    )
    shown = choose_types(comparison, among, types, MAX_COLUMNS // len(among))
    rows, notes = [], []
    for number, own in found.table.groupby("program"):
        genes = own["symbol"][own["species"] == own["species"].iloc[0]].head(3)
        fitting = genes[(genes.str.len() + 2).cumsum().le(26) | (genes.index == genes.index[0])]
        rows.append(f"{number}  {shortened(', '.join(fitting), 26)}")
        alone = own["species"].nunique() == 1
        notes.append(
            f"{shortened(own['species'].iloc[0], 10)} only"
            if alone
            else f"{own['conservation'].iloc[0]:.2f}"
        )
    figure, ax, places = types_by_rows(comparison, shown, rows, ax, 1.5)
    for name, x in places.items():
        own = comparison.types[name]
        means = (own.averaging @ found.activities[own.cells])[shown.codes[name]]
        image = ax.pcolormesh(
            np.append(x, x[-1] + 1) - 0.5,
            np.arange(len(rows) + 1) - 0.5,
            means.T,
            cmap="Blues",
            vmin=0,
            vmax=1,
        )
    for row, note in enumerate(notes):
        ax.text(1.01, row, note, va="center", size=SMALL, transform=ax.get_yaxis_transform())
    style.color_bar(figure, ax, image, "mean activity")
    footnote(
        figure,
        ax,
        "A row is a program, with its leading genes on the left and its conservation on the right."
        + shown.left_out,
    )
    return figure


def trends(
    joint: Joint,
    genes: str | Sequence[str],
    *,
    time: str = "pseudotime",
    period: float | None = None,
    species: Sequence[str] | None = None,
    types: Chosen = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot genes and their closest homologs along one time, with a panel for each gene.

    `time` is a column of numbers. The first species that has it sets the clock, and the other cells
    take the time of their matches. For a cycle, `period` is its length.
    """
    comparison, names = as_comparison(joint), listed(genes)
    if not 0 < len(names) <= (MAX_PANELS if ax is None else 1):
        raise InputError(f"Give 1 to {MAX_PANELS} genes, or a single one with ax=.")
    among = choose_species(comparison, species, len(comparison.species))
    clock, times = aligned_time(comparison, among, time, period)
    if types is not None:
        codes = choose_types(comparison, among, types, comparison.joint.n_obs).codes
        times = {
            s: np.where(np.isin(comparison.types[s].labels.codes, codes[s]), own, np.nan)
            for s, own in times.items()
        }
    table, colors = gene_trends(comparison, names, times, period), species_colors(comparison)
    panels, n_columns = [ax], min(len(names), 3)
    if ax is None:
        n_rows, height = -(-len(names) // n_columns), max(1.1, 0.11 * min(len(times), 8))
        page = style.new_figure(2.4 * n_columns, 0.7 + height * n_rows)
        panels = [page.add_subplot(n_rows, n_columns, n + 1) for n in range(len(names))]
    for gene, panel in zip(names, panels, strict=True):
        figure, ax = canvas(panel, 0, 0)
        lines = {}
        for (name, symbol), own in table[table["asked"] == gene].groupby(
            [keys.SPECIES, keys.SYMBOL], sort=False
        ):
            ax.plot(
                own["time"],
                own["expression"] / max(own["expression"].max(), 1e-9),
                color=colors[name],
                lw=1.2,
            )
            lines[f"{shortened(symbol, 16)} ({shortened(name, 10)})"] = colors[name]
        style.legend(
            ax,
            dict(list(lines.items())[:4]),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderpad=0,
            borderaxespad=0.2,
        )
        ax.set(ylim=(0, 1.05), xmargin=0, yticks=[0, 1])
    assert ax is not None
    more = " The first four species are named." * (len(times) > 4)
    footnote(figure, ax, f"Mean expression, against its peak, along the {time!r} of {clock}.{more}")
    return figure
