"""Finding the pairs of proteins that are worth aligning.

Both sides are sorted by spaced seeds in a reduced alphabet. Two places with the same seed are kept
if the 64 letters around them agree enough, which takes a few bit operations, and then if they
extend without gaps to a score that is rare by chance.
"""

from dataclasses import dataclass
from itertools import pairwise

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts, lower_bound
from cellkin.core.compute.simd import (
    count_bits,
    differing_bits,
    either_bits,
    lanes_below,
    load,
    splat,
)
from cellkin.core.compute.threads import kernel, map_threads
from cellkin.homology.search.proteins import LETTERS, SCORES, UNKNOWN, Proteins
from cellkin.progress import tracked

# Letters that often stand for each other count as one, so that distant homologs share seeds.
GROUPS = ["ILVM", "FYW", "KR", "EQ", "DN", "ST", "A", "G", "P", "C", "H"]
# The letters that a seed compares. Each shape has five, and finds pairs that the others miss.
SHAPES = [
    "1101011",
    "110010011",
    "10110001001",
    "1100100000101",
    "111011",
    "1010001100001",
    "11000101001",
    "1001100101",
]
_N_GROUPS = len(GROUPS)
N_SEEDS = _N_GROUPS**5
# One 64-bit word around a seed; by chance about 7 of its letters agree.
WINDOW, WINDOW_BEFORE, MIN_AGREEING = 64, 28, 21
PLANES, WORDS_PER_VECTOR = 4, 8  # a group's number takes 4 bits, and each has its own plane

X_DROP, MIN_SCORE = 20, 36  # near those of blastp's ungapped stage
SURE_SCORE = 100  # a pair that reaches this is not looked at again
MAX_CHANCE = 0.03  # of a random pair of these lengths reaching the score
LAMBDA, K = 0.3176, 0.134  # Karlin and Altschul's, for BLOSUM62 without gaps
SEEDS_PER_TASK = 256
# A hit is one integer, with its pair in the high bits and its score in the low ones. A single sort
# then brings each pair's hits together, with the best one last.
SCORE_BITS = 8
MAX_SCORE = 2**SCORE_BITS - 1
BLANKS = 14, 15  # numbers that no group has

_GROUP_OF = np.full(32, len(GROUPS), np.uint8)
_GROUP_OF[:UNKNOWN] = [next(n for n, group in enumerate(GROUPS) if x in group) for x in LETTERS]


@dataclass(frozen=True)
class _Encoded:
    proteins: Proteins
    groups: Array
    planes: Array  # each bit of the group numbers as a string of bits, 64 letters to a row

    @classmethod
    def of(cls, proteins: Proteins, blank: int) -> "_Encoded":
        groups = _GROUP_OF[proteins.letters]
        # Masked letters get a different number on each side, so that they never agree.
        numbers = np.pad(
            np.where(groups < len(GROUPS), groups, np.uint8(blank)), (0, -len(groups) % WINDOW)
        )
        bits = [
            np.packbits(numbers >> bit & 1, bitorder="little").view("<u8") for bit in range(PLANES)
        ]
        return cls(proteins, groups, np.column_stack(bits))

    def index(self, shape: str) -> tuple:
        """Everything that the comparing kernel needs of this side, sorted by the shape's seeds."""
        offsets = tuple(place for place, bit in enumerate(shape) if bit == "1")
        pointers, entries = (
            np.zeros(N_SEEDS + 2, np.int64),
            np.empty((len(self.groups), 2), np.int32),
        )
        seeds, last_owner = np.full(len(self.groups), -1, np.int32), np.full(N_SEEDS, -1, np.int32)
        _sort_by_seed(
            self.groups, self.proteins.starts, offsets, seeds, last_owner, pointers, entries
        )
        return pointers, entries, self.planes, *self.proteins.arrays


def candidates(first: Proteins, second: Proteins) -> csr_array:
    """The best ungapped score, up to about `SURE_SCORE`, of each promising pair."""
    sides = _Encoded.of(first, BLANKS[0]), _Encoded.of(second, BLANKS[1])
    found = csr_array((len(first.lengths), len(second.lengths)), dtype=np.float32)
    tasks = range(0, N_SEEDS, SEEDS_PER_TASK)
    for number, shape in enumerate(tracked(SHAPES, "Finding similar sequences", len(SHAPES))):
        indexes = map_threads(lambda side: side.index(shape), sides)  # noqa: B023
        # Most sure pairs turn up at once, and knowing them spares the rest of the first shape.
        for start, stop in pairwise([0, 1, 4, 16, 64] if number == 0 else [0, 64]):
            chosen = [seed for task, seed in enumerate(tasks) if start <= task % 64 < stop]
            found = found.maximum(_compare_seeds(indexes, chosen, found))
    return found


def _compare_seeds(indexes: list[tuple], tasks: list[int], found: csr_array) -> csr_array:
    sure = matrices.parts(matrices.keep_entries(found, found.data >= SURE_SCORE))
    room = int(np.diff(indexes[1][0]).max()) + WORDS_PER_VECTOR

    def compare(start: int) -> Array:
        windows, stop = np.zeros((PLANES, room), np.uint64), min(start + SEEDS_PER_TASK, N_SEEDS)
        return _compare(indexes[0], indexes[1], start, stop, sure, SCORES, windows)

    packed = np.sort(np.concatenate(map_threads(compare, tasks)))
    packed = packed[
        np.diff(packed >> SCORE_BITS, append=-1) != 0
    ]  # the last of each pair is its best
    ends = np.divmod(packed >> SCORE_BITS, found.shape[1])
    return csr_array(((packed & MAX_SCORE).astype(np.float32), ends), shape=found.shape)


@kernel
def _sort_by_seed(
    groups: Array,
    starts: Array,
    offsets: tuple,
    seeds: Array,
    last_owner: Array,
    pointers: Array,
    entries: Array,
) -> None:
    """A counting sort of (place, protein). A protein enters each seed once, which tames repeats."""
    for protein in range(starts.size - 1):
        for place in range(starts[protein], starts[protein + 1] - 1 - offsets[-1]):
            seed, highest = 0, 0
            for offset in offsets:
                seed = seed * _N_GROUPS + groups[place + offset]
                highest = max(highest, groups[place + offset])
            if highest < _N_GROUPS and last_owner[seed] != protein:
                seeds[place], last_owner[seed] = seed, protein
                pointers[seed + 2] += 1
    for seed in range(2, pointers.size):
        pointers[seed] += pointers[seed - 1]
    for protein in range(starts.size - 1):
        for place in range(starts[protein], starts[protein + 1]):
            if seeds[place] >= 0:
                slot = pointers[seeds[place] + 1]
                entries[slot, 0], entries[slot, 1] = place, protein
                pointers[seeds[place] + 1] = slot + 1


@numba.njit(inline="always")
def _window(planes: Array, place: int, plane: int) -> np.uint64:
    """One bit for each of the 64 letters around a place, cut from the two words that hold them."""
    word, bit = (place - WINDOW_BEFORE) >> 6, np.uint64((place - WINDOW_BEFORE) & 63)
    high = planes[word + 1, plane] << np.uint64(1) << (np.uint64(63) - bit)
    return planes[word, plane] >> bit | high


@kernel
def _compare(
    first: tuple, second: tuple, start: int, stop: int, sure: Parts, table: Array, windows: Array
) -> Array:
    """Each promising hit among these seeds, as (pair number << SCORE_BITS) + score."""
    pointers, entries, planes, letters, bias, starts = first
    their_pointers, their_entries, their_planes, their_letters, their_bias, their_starts = second
    hits = [0][:0]
    limit, room = splat(np.uint64(WINDOW - MIN_AGREEING + 1)), windows.shape[1]
    for seed in range(start, stop):
        base = their_pointers[seed]
        count = their_pointers[seed + 1] - base
        for other in range(count):
            for plane in range(PLANES):
                windows[plane, other] = _window(their_planes, their_entries[base + other, 0], plane)
        for entry in range(pointers[seed], pointers[seed + 1] if count else 0):
            place, row = entries[entry, 0], entries[entry, 1]
            a, b = splat(_window(planes, place, 0)), splat(_window(planes, place, 1))
            c, d = splat(_window(planes, place, 2)), splat(_window(planes, place, 3))
            for block in range(0, count, WORDS_PER_VECTOR):
                low = either_bits(
                    differing_bits(a, load(windows, block)),
                    differing_bits(b, load(windows, room + block)),
                )
                high = either_bits(
                    differing_bits(c, load(windows, 2 * room + block)),
                    differing_bits(d, load(windows, 3 * room + block)),
                )
                close = lanes_below(count_bits(either_bits(low, high)), limit)
                while close:
                    other = block + trailing_zeros(close)
                    close &= close - 1
                    if other >= count:
                        break
                    there, column = their_entries[base + other, 0], their_entries[base + other, 1]
                    if _holds(sure[0], sure[1], row, column):
                        continue
                    score = _extend(letters, bias, place, their_letters, their_bias, there, table)
                    if score >= MIN_SCORE:
                        cells = (starts[row + 1] - starts[row]) * (
                            their_starts[column + 1] - their_starts[column]
                        )
                        if K * cells * np.exp(-LAMBDA * score) < MAX_CHANCE:
                            hits.append(
                                (row * (their_starts.size - 1) + column << SCORE_BITS)
                                + min(score, MAX_SCORE)
                            )
    return np.array(hits)


@numba.njit(inline="always")
def _holds(pointers: Array, columns: Array, row: int, column: int) -> bool:
    place = lower_bound(columns, pointers[row], pointers[row + 1], column)
    return place < pointers[row + 1] and columns[place] == column


@numba.njit(inline="always")
def _extend(
    letters: Array,
    bias: Array,
    here: int,
    others: Array,
    other_bias: Array,
    there: int,
    table: Array,
) -> int:
    """The best ungapped score through a place: rightward from it, then leftward."""
    best = 0
    for step in (1, -1):
        score, distance = best, min(step, 0)
        while score > best - X_DROP and best < SURE_SCORE:
            a, b = np.uint64(here + distance), np.uint64(there + distance)
            score += table[letters[a], others[b]] - bias[a] - other_bias[b]
            best = max(best, score)
            distance += step
    return best
