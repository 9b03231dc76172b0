"""Local alignment scores with affine gaps, 32 cells at a time.

The longer protein is striped across the lanes (Farrar 2007). Gaps that run from one lane into the
next are found by a scan after each column, and applied while the next column is computed.
"""

import numba
import numpy as np

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.simd import (
    BYTES,
    add,
    aligned,
    larger,
    load,
    shift,
    splat,
    store,
    subtract,
)
from cellkin.core.compute.threads import kernel, map_threads, ranges, thread_count
from cellkin.homology.search import composition
from cellkin.homology.search.proteins import BOUNDARY, SCORES, Proteins
from cellkin.progress import tracked

GAP_OPEN, GAP_EXTEND = 11, 1
LANES = BYTES // 2
ZERO = -(2**15)  # scores count up from the bottom of int16, where saturation is the floor at 0
PAIRS_PER_TASK = 2048
TASKS_PER_THREAD = 16  # between two looks at the clock


def align(
    first: Proteins, second: Proteins, rows: Array, columns: Array, adjusted: bool = False
) -> Array:
    """The best local score of each pair, which stops growing at 65,535.

    With `adjusted`, each pair has its own table of scores, in place of the proteins' biases. That is
    more exact and slower, and stops at 8,191.
    """
    scores = np.zeros(len(rows), np.int64)
    first_longer = first.lengths[rows] >= second.lengths[columns]
    for chosen, long, short, ends in (
        (first_longer, first, second, (rows, columns)),
        (~first_longer, second, first, (columns, rows)),
    ):
        pairs = np.flatnonzero(chosen)
        pairs = pairs[np.argsort(ends[0][pairs], kind="stable")]
        own_rows, own_columns = (end[pairs].astype(np.int64) for end in ends)
        scores[pairs] = _align_sorted(long, short, own_rows, own_columns, adjusted)
    return scores / (composition.SCALE if adjusted else 1)


def _align_sorted(
    long: Proteins, short: Proteins, rows: Array, columns: Array, adjusted: bool
) -> Array:
    scores, lengths = np.zeros(len(rows), np.int64), long.lengths

    def run(pairs: slice) -> None:
        scratch = aligned((BOUNDARY + 2) * (lengths[rows[pairs]].max() + LANES), np.int16)
        ends = rows[pairs], columns[pairs]
        _align_pairs(long.arrays, short.arrays, *ends, adjusted, scratch, scores[pairs])

    tasks = ranges(len(rows), PAIRS_PER_TASK)
    rounds = ranges(len(tasks), TASKS_PER_THREAD * thread_count())
    for some in tracked(rounds, "Aligning sequences", len(rounds)):
        map_threads(run, tasks[some])
    return scores


@kernel
def _align_pairs(
    long: tuple,
    short: tuple,
    rows: Array,
    columns: Array,
    adjusted: bool,
    scratch: Array,
    scores: Array,
) -> None:
    unit = composition.SCALE if adjusted else 1
    table, size = (SCORES * unit).astype(np.int16), 0
    letters, bias = (
        np.zeros(scratch.size // BOUNDARY, np.uint8),
        np.zeros(scratch.size // BOUNDARY, np.int8),
    )
    for pair in range(rows.size):
        own = slice(long[2][rows[pair]], long[2][rows[pair] + 1])
        other = slice(short[2][columns[pair]], short[2][columns[pair] + 1] - 1)
        if is_new := pair == 0 or rows[pair] != rows[pair - 1]:
            size = _stripe(long[0][own], long[1][own], letters, bias)
        if adjusted:
            composition.adjust(
                composition.shares(short[0][other]), composition.shares(long[0][own]), table
            )
        if is_new or adjusted:
            _fill_profile(letters[:size], bias, not adjusted, table, scratch[2 * size :])
        scores[pair] = _best_score(scratch, size, short[0][other], short[1][other], unit)


@kernel
def _stripe(letters: Array, bias: Array, striped: Array, striped_bias: Array) -> int:
    """Deal a protein across the lanes. Slots past its end take its boundary, which aligns to nothing."""
    segments = (letters.size + LANES - 2) // LANES
    for slot in range(segments * LANES):
        place = min(slot % LANES * segments + slot // LANES, letters.size - 1)
        striped[slot], striped_bias[slot] = letters[place], bias[place]
    return segments * LANES


@kernel
def _fill_profile(letters: Array, bias: Array, biased: bool, table: Array, profile: Array) -> None:
    """For each letter, its score against every slot."""
    for letter in range(BOUNDARY):
        scores, row = table[letter], profile[letter * letters.size :]
        for slot in range(letters.size):
            row[slot] = scores[letters[slot]] - biased * bias[slot]


@kernel
def _best_score(scratch: Array, size: int, letters: Array, bias: Array, unit: int) -> int:
    """`scratch` holds rows of `size`: the last column's scores, its open gaps, then the profile."""
    zero, step = splat(np.int16(ZERO)), GAP_EXTEND * unit
    opening, extending = _cost(GAP_OPEN * unit + step), _cost(step)
    lane_cost, biased = size // LANES * step, unit == 1
    for slot in range(0, 2 * size, LANES):
        store(scratch, slot, zero)
    best = carried = last = zero
    for column in range(letters.size):
        profile, correction = (2 + letters[column]) * size, splat(np.int16(biased * bias[column]))
        diagonal, down = shift(last, 1, zero), zero
        for slot in range(0, size, LANES):
            left = larger(load(scratch, slot), carried)
            carried = subtract(carried, extending)
            across = larger(
                subtract(load(scratch, size + slot), extending), subtract(left, opening)
            )
            matched = add(diagonal, subtract(load(scratch, profile + slot), correction))
            best, score = larger(best, matched), larger(matched, across)
            last = larger(score, down)
            store(scratch, slot, last)
            store(scratch, size + slot, across)
            diagonal, down = left, larger(subtract(down, extending), subtract(score, opening))
        carried = shift(down, 1, zero)
        carried = larger(carried, subtract(shift(carried, 1, zero), _cost(lane_cost)))
        carried = larger(carried, subtract(shift(carried, 2, zero), _cost(2 * lane_cost)))
        carried = larger(carried, subtract(shift(carried, 4, zero), _cost(4 * lane_cost)))
        carried = larger(carried, subtract(shift(carried, 8, zero), _cost(8 * lane_cost)))
        carried = larger(carried, subtract(shift(carried, 16, zero), _cost(16 * lane_cost)))
        last = larger(last, subtract(carried, _cost(lane_cost - step)))
    store(scratch, 0, best)
    top = ZERO
    for lane in range(LANES):
        top = max(top, scratch[lane])
    return top - ZERO


@numba.njit(inline="always")
def _cost(points: int) -> object:
    return splat(np.int16(min(points, 2**15 - 1)))
