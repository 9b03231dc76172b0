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
from cellkin.homology.search.proteins import BOUNDARY, SCORES, Proteins
from cellkin.progress import tracked

GAP_OPEN, GAP_EXTEND = 11, 1
LANES = BYTES // 2
ZERO = -(2**15)  # scores count up from the bottom of int16, where saturation is the floor at 0
PAIRS_PER_TASK = 2048
TASKS_PER_THREAD = 16  # between two looks at the clock


def align(first: Proteins, second: Proteins, rows: Array, columns: Array) -> Array:
    """The best local score of each pair, which stops growing at 65,535."""
    scores = np.zeros(len(rows), np.int64)
    first_longer = first.lengths[rows] >= second.lengths[columns]
    for chosen, long, short, ends in (
        (first_longer, first, second, (rows, columns)),
        (~first_longer, second, first, (columns, rows)),
    ):
        pairs = np.flatnonzero(chosen)
        pairs = pairs[np.argsort(ends[0][pairs], kind="stable")]
        scores[pairs] = _align_sorted(long, short, *(end[pairs].astype(np.int64) for end in ends))
    return scores


def _align_sorted(long: Proteins, short: Proteins, rows: Array, columns: Array) -> Array:
    scores = np.zeros(len(rows), np.int64)

    def run(pairs: slice) -> None:
        size = int(long.lengths[rows[pairs]].max()) + LANES
        scratch = aligned((BOUNDARY + 2) * size, np.int16)
        _align_pairs(
            long.arrays, short.arrays, rows[pairs], columns[pairs], SCORES, scratch, scores[pairs]
        )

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
    table: Array,
    scratch: Array,
    scores: Array,
) -> None:
    for pair in range(rows.size):
        first, length = long[2][rows[pair]], long[2][rows[pair] + 1] - long[2][rows[pair]] - 1
        segments = (length + LANES - 1) // LANES
        size = segments * LANES
        if pair == 0 or rows[pair] != rows[pair - 1]:
            for slot in range(size):
                # Slots past the end take the boundary letter, which nothing can align to.
                place = first + min(slot % LANES * segments + slot // LANES, length)
                for letter in range(BOUNDARY):
                    scratch[(2 + letter) * size + slot] = (
                        table[long[0][place], letter] - long[1][place]
                    )
        span = slice(short[2][columns[pair]], short[2][columns[pair] + 1] - 1)
        scores[pair] = _best_score(scratch, size, short[0][span], short[1][span])


@kernel
def _best_score(scratch: Array, size: int, letters: Array, bias: Array) -> int:
    """`scratch` holds rows of `size`: the last column's scores, its open gaps, then the profile."""
    zero = splat(np.int16(ZERO))
    opening, extending = splat(np.int16(GAP_OPEN + GAP_EXTEND)), splat(np.int16(GAP_EXTEND))
    lane_cost = size // LANES * GAP_EXTEND
    for slot in range(0, 2 * size, LANES):
        store(scratch, slot, zero)
    best = carried = last = zero
    for column in range(letters.size):
        profile, correction = (2 + letters[column]) * size, splat(np.int16(bias[column]))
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
        last = larger(last, subtract(carried, _cost(lane_cost - GAP_EXTEND)))
    store(scratch, 0, best)
    top = ZERO
    for lane in range(LANES):
        top = max(top, scratch[lane])
    return top - ZERO


@numba.njit(inline="always")
def _cost(points: int) -> object:
    return splat(np.int16(min(points, 2**15 - 1)))
