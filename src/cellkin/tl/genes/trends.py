"""Expression along one time that all species share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cellkin import keys
from cellkin.errors import InputError
from cellkin.tl.comparison import Comparison
from cellkin.tl.genes.one_gene import closest_homologs
from cellkin.tl.tables import stack
from cellkin.tl.types.transfer import MIN_ALIGNMENT, average

POINTS, WIDTH = 100, 0.04  # the second is the smoothing's deviation, as a share of the whole time
MIN_CELLS = 3  # near a point in time; with fewer, the line has a gap


def aligned_time(
    comparison: Comparison, species: Sequence[str], time: str, period: float | None
) -> tuple[str, dict[str, np.ndarray]]:
    """The species that sets the clock, and each cell's time. One without a counterpart has NaN."""
    column = comparison.joint.obs[comparison.column(time)]
    if column.dtype.kind not in "iuf" or not (period is None or 0 < period < np.inf):
        raise InputError(
            f"time= needs a column of numbers, and period= a number above 0, not {time!r} and {period}."
        )
    having = (
        name
        for name in (*species, *comparison.species)
        if column.iloc[comparison.cells(name)].count()
    )
    if (clock := next(having, None)) is None:
        raise InputError(f"No cell has a value in {time!r}.")
    own, times = column.iloc[comparison.cells(clock)], {}
    for name in species:
        if name == clock:
            times[name] = own.to_numpy(float, na_value=np.nan)
        elif (name, clock) in comparison.directions():
            taken = average(comparison.cross_edges(name, clock), own, period)["predicted"]
            times[name] = np.where(
                comparison.alignment(name, clock) >= MIN_ALIGNMENT, taken, np.nan
            )
    return clock, times


def gene_trends(
    comparison: Comparison,
    genes: Sequence[str],
    times: Mapping[str, np.ndarray],
    period: float | None,
) -> pd.DataFrame:
    """A row for each gene that was `asked` for, `species` and `time`, with the mean `expression`."""
    every = np.concatenate([[np.nan], *times.values()])
    if np.isnan(every).all():
        raise InputError("None of these cells has a time, or a counterpart that has one.")
    start, span = (
        (0, period) if period else (np.nanmin(every), np.nanmax(every) - np.nanmin(every) or 1)
    )
    grid, homologs, tables = (
        np.linspace(0, 1, POINTS + 1),
        {gene: closest_homologs(comparison, gene) for gene in genes},
        [],
    )
    gaps = abs(grid[:, None] - grid)
    kernel = np.exp(-0.5 * ((np.minimum(gaps, 1 - gaps) if period else gaps) / WIDTH) ** 2)
    for name, own in times.items():
        places = {gene: found[name] for gene, found in homologs.items() if name in found}
        known = np.isfinite(own)
        shares = (own[known] - start) / span
        bins = np.rint((shares % 1 if period else shares) * POINTS).astype(int)
        nearby = kernel @ np.bincount(bins, minlength=len(grid))
        values = comparison.gene_values(name, np.array(list(places.values()), int))[known]
        for column, (gene, place) in enumerate(places.items()):
            sums = kernel @ np.bincount(bins, values[:, [column]].toarray()[:, 0], len(grid))
            symbol = comparison.gene_names[keys.SYMBOL][comparison.genes(name)[place]]
            curve = {
                "time": start + span * grid,
                "expression": sums / np.where(nearby < MIN_CELLS, np.nan, nearby),
            }
            tables.append(pd.DataFrame({"asked": gene, "species": name, "symbol": symbol} | curve))
    return stack(tables, "asked species symbol time expression")
