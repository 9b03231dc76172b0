"""Finding the pairs of proteins that are worth aligning.

Both sides are sorted by spaced seeds in a reduced alphabet. Two places with the same seed are kept
if the 64 letters around them agree enough, which takes a few bit operations, and then if they
extend without gaps to a score that is rare by chance.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.simd import (
    aligned,
    count_bits,
    differing_bits,
    either_bits,
    lanes_below,
    load,
    prefetch_line,
    splat,
)
from cellkin.core.compute.threads import kernel, map_ranges, map_threads
from cellkin.homology.search.proteins import (
    LETTERS,
    SCORES,
    UNGAPPED_K,
    UNGAPPED_LAMBDA,
    UNKNOWN,
    Proteins,
)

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
    "101000001000011",
]
_N_GROUPS = len(GROUPS)
N_SEEDS = _N_GROUPS**5
WINDOW, WINDOW_BEFORE = 64, 28  # one 64-bit word around a seed
PLANES, WORDS_PER_VECTOR = 4, 8  # a group's number takes 4 bits, and each has its own plane
BLANKS = 14, 15  # numbers that no group has

X_DROP, MIN_SCORE = 20, 36  # near those of blastp's ungapped stage
SURE_SCORE = 100  # a pair that reaches this is not looked at again
MAX_CHANCE = 0.03  # of a random pair of these lengths reaching the score

SEEDS_PER_TASK = 256
HITS_PER_BATCH = 4096
AHEAD = 16  # how early memory is asked for, since nearly every access misses the cache
# A hit is one integer, with its pair in the high bits and its score in the low ones. A single sort
# then brings each pair's hits together, with the best one last.
SCORE_BITS = 7
SURE_SLOTS, SURE_SPREAD = 2**21, 1_296_121  # a hash table's size, and that over the golden ratio

_GROUP_OF = np.full(32, len(GROUPS), np.uint8)
_GROUP_OF[:UNKNOWN] = [next(n for n, group in enumerate(GROUPS) if x in group) for x in LETTERS]
# A letter and its bias share a byte, so that one look in a table gives a corrected score.
_BIASES = np.arange(-3, 5, dtype=np.int8)
_PAIR_SCORES = np.tile(SCORES, (8, 8)) - np.add.outer(*[_BIASES.repeat(32)] * 2)


@dataclass(frozen=True)
class _Side:
    starts: Array
    symbols: Array
    groups: Array
    planes: Array  # each bit of the group numbers as a string of bits, 64 letters to a row
    seeds: Array  # this and the next are filled anew for each shape
    entries: Array

    @classmethod
    def of(cls, proteins: Proteins, blank: int) -> _Side:
        groups, size = _GROUP_OF[proteins.letters], len(proteins.letters)
        # Masked letters get a different number on each side, so that they never agree.
        numbers = np.pad(np.where(groups < _N_GROUPS, groups, np.uint8(blank)), (0, -size % WINDOW))
        bits = [np.packbits(numbers >> n & 1, bitorder="little").view("<u8") for n in range(PLANES)]
        bias = (proteins.bias.clip(_BIASES[0], _BIASES[-1]) - _BIASES[0]).view(np.uint8)
        room = np.empty(size, np.uint32), np.zeros((size + AHEAD, 2), np.uint32)
        return cls(proteins.starts, proteins.letters | bias << 5, groups, np.stack(bits, 1), *room)

    def index(self, shape: str, wanted: Array) -> tuple:
        """The places sorted by their seeds, and within a seed with the `wanted` proteins first."""
        offsets = tuple(np.uint64(place) for place, bit in enumerate(shape) if bit == "1")
        pointers = np.zeros(N_SEEDS + 3, np.uint32)
        _find_seeds(self.groups, offsets, self.seeds)
        order = np.argsort(~wanted, kind="stable")
        _sort_by_seed(self.seeds, self.starts, order, pointers, self.entries)
        return pointers, self.entries, self.planes, wanted, self.symbols, self.starts


class Candidates:
    """The promising pairs of proteins, gathered over several shapes of seed."""

    def __init__(self, first: Proteins, second: Proteins) -> None:
        self.sides = map_threads(
            lambda one: _Side.of(*one), zip((first, second), BLANKS, strict=True)
        )
        self.n_columns = len(second.lengths)
        self.hits: list[Array] = []
        # The rows of sure pairs. A pair that another overwrites only costs time, so threads may race.
        slots = max(SURE_SLOTS, 2 ** self.n_columns.bit_length())
        self.sure = np.full(slots, -1, np.int32)

    def add(self, shape: str, min_agreeing: int, wanted: list[Array]) -> None:
        """Try one more shape of seed, on the pairs that have a `wanted` protein."""
        first, second = map_threads(lambda n: self.sides[n].index(shape, wanted[n]), range(2))
        room = PLANES * (int(np.diff(second[0][:-2]).max()) + WORDS_PER_VECTOR)

        def compare(seeds: slice) -> Array:
            windows, span = aligned(room, np.uint64), (seeds.start, seeds.stop)
            return _compare(first, second, span, min_agreeing, self.sure, _PAIR_SCORES, windows)

        self.hits += map_ranges(compare, N_SEEDS, SEEDS_PER_TASK)

    def pairs(self) -> tuple[Array, Array, Array]:
        """Each pair's row, column and best ungapped score, which stops at `SURE_SCORE`."""
        packed = np.sort(np.concatenate(self.hits))
        self.hits = [packed[np.diff(packed >> SCORE_BITS, append=-1) != 0]]
        return *np.divmod(self.hits[0] >> SCORE_BITS, self.n_columns), self.hits[0] % 2**SCORE_BITS


@kernel
def _find_seeds(groups: Array, offsets: tuple, seeds: Array) -> None:
    """The seed that starts at each place, or `N_SEEDS` if it holds a masked letter."""
    for place in range(np.uint64(groups.size - WINDOW)):
        seed, highest = np.uint32(0), np.uint8(0)
        for offset in offsets:
            seed = np.uint32(seed * _N_GROUPS + groups[place + offset])
            highest = max(highest, groups[place + offset])
        seeds[place] = seed if highest < _N_GROUPS else np.uint32(N_SEEDS)


@kernel
def _sort_by_seed(
    seeds: Array, starts: Array, order: Array, pointers: Array, entries: Array
) -> None:
    """A counting sort of (place, protein). A protein enters each seed once, which tames repeats."""
    last_owner, counts, slots = np.full(N_SEEDS + 1, -1, np.int32), pointers[2:], pointers[1:]
    for protein in order:
        for place in range(np.uint64(starts[protein]), np.uint64(starts[protein + 1])):
            seed = seeds[place]
            if last_owner[seed] == protein:
                seeds[place] = seed = np.uint32(N_SEEDS)
            last_owner[seed] = protein
            counts[seed] += 1
    for seed in range(2, pointers.size):
        pointers[seed] += pointers[seed - 1]
    for protein in order:
        for place in range(np.uint64(starts[protein]), np.uint64(starts[protein + 1])):
            prefetch_line(entries, 2 * slots[seeds[place + np.uint64(AHEAD)]])
            slot = slots[seeds[place]]
            entries[slot, 0], entries[slot, 1] = place, protein
            slots[seeds[place]] = slot + 1


@numba.njit(inline="always")
def _window(planes: Array, place: int, plane: int) -> np.uint64:
    """One bit for each of the 64 letters around a place, cut from the two words that hold them."""
    start = np.uint64(place - WINDOW_BEFORE)
    word, bit = start >> np.uint64(6), start & np.uint64(63)
    high = planes[word + np.uint64(1), plane] << np.uint64(1) << (np.uint64(63) - bit)
    return planes[word, plane] >> bit | high


@numba.njit(inline="always")
def _prefetch_window(planes: Array, place: int) -> None:
    word = (np.int64(place) - WINDOW_BEFORE) >> 6
    prefetch_line(planes, PLANES * word)
    prefetch_line(planes, PLANES * word + 2 * PLANES - 1)


@kernel
def _compare(
    first: tuple,
    second: tuple,
    span: tuple,
    min_agreeing: int,
    sure: Array,
    table: Array,
    windows: Array,
) -> Array:
    """Each promising hit among these seeds, as (pair number << SCORE_BITS) + score."""
    pointers, entries, planes, wanted = first[:4]
    their_pointers, their_entries, their_planes, their_wanted = second[:4]
    hits, size = [0][:0], 0
    batch = np.zeros((HITS_PER_BATCH + windows.size + AHEAD, 4), np.uint32)
    limit = splat(np.uint64(WINDOW - min_agreeing + 1))
    for seed in range(*span):
        base = np.int64(their_pointers[seed])
        count, n_wanted = their_pointers[seed + 1] - base, 0
        for other in range(count):
            _prefetch_window(their_planes, their_entries[base + other + AHEAD, 0])
            n_wanted += their_wanted[their_entries[base + other, 1]]
            slot = other // WORDS_PER_VECTOR * WORDS_PER_VECTOR * (PLANES - 1) + other
            for plane in range(PLANES):
                word = _window(their_planes, their_entries[base + other, 0], plane)
                windows[np.uint64(slot + plane * WORDS_PER_VECTOR)] = word
        for entry in range(np.int64(pointers[seed]), np.int64(pointers[seed + 1])):
            _prefetch_window(planes, entries[entry + AHEAD, 0])
            place, row = entries[entry, 0], entries[entry, 1]
            a, b = splat(_window(planes, place, 0)), splat(_window(planes, place, 1))
            c, d = splat(_window(planes, place, 2)), splat(_window(planes, place, 3))
            stop = count if wanted[row] else n_wanted
            for block in range(0, stop, WORDS_PER_VECTOR):
                at = PLANES * block
                low = either_bits(
                    differing_bits(a, load(windows, at)),
                    differing_bits(b, load(windows, at + WORDS_PER_VECTOR)),
                )
                high = either_bits(
                    differing_bits(c, load(windows, at + 2 * WORDS_PER_VECTOR)),
                    differing_bits(d, load(windows, at + 3 * WORDS_PER_VECTOR)),
                )
                close = lanes_below(count_bits(either_bits(low, high)), limit)
                while close:
                    other = block + trailing_zeros(close)
                    close &= close - 1
                    hit, theirs = np.uint64(size), np.uint64(base + other)
                    batch[hit, 0], batch[hit, 1] = place, row
                    batch[hit, 2], batch[hit, 3] = (
                        their_entries[theirs, 0],
                        their_entries[theirs, 1],
                    )
                    size += other < stop
            if size >= HITS_PER_BATCH:
                _extend_batch(batch, size, first[4:], second[4:], sure, table, hits)
                size = 0
    _extend_batch(batch, size, first[4:], second[4:], sure, table, hits)
    return np.array(hits)


@numba.njit(inline="always")
def _slot(sure: Array, row: int, column: int) -> np.uint64:
    """A slot and its row give the column, so the table need only hold rows."""
    return np.uint64((row * SURE_SPREAD + column) & (sure.size - 1))


@kernel
def _extend_batch(
    batch: Array, size: int, first: tuple, second: tuple, sure: Array, table: Array, hits: list
) -> None:
    """Add to `hits` the places in `batch` whose pair is not yet sure, and that score well."""
    (symbols, starts), (others, their_starts), kept = first, second, 0
    for hit in range(size):
        prefetch_line(sure, _slot(sure, batch[hit + AHEAD, 1], batch[hit + AHEAD, 3]))
        for field in range(4):
            batch[np.uint64(kept), field] = batch[hit, field]
        kept += sure[_slot(sure, batch[hit, 1], batch[hit, 3])] != batch[hit, 1]
    for hit in range(kept):
        for reach in (-WINDOW // 2, WINDOW // 2):
            prefetch_line(symbols, batch[hit + 4, 0] + reach)
            prefetch_line(others, batch[hit + 4, 2] + reach)
        here, row, there, column = batch[hit, 0], batch[hit, 1], batch[hit, 2], batch[hit, 3]
        score = min(_extend(symbols, here, others, there, table), SURE_SCORE)
        if score >= MIN_SCORE:
            cells = (starts[row + 1] - starts[row]) * (
                their_starts[column + 1] - their_starts[column]
            )
            if UNGAPPED_K * cells * np.exp(-UNGAPPED_LAMBDA * score) < MAX_CHANCE:
                hits.append((row * (their_starts.size - 1) + column << SCORE_BITS) + score)
                if score == SURE_SCORE:
                    sure[_slot(sure, row, column)] = row


@numba.njit(inline="always")
def _extend(symbols: Array, here: int, others: Array, there: int, table: Array) -> int:
    """The best ungapped score through a place: rightward from it, then leftward."""
    best = 0
    for step in (1, -1):
        score, distance = best, min(step, 0)
        while score > best - X_DROP and best < SURE_SCORE:
            a, b = np.uint64(here + distance), np.uint64(there + distance)
            score += table[symbols[a], others[b]]
            best = max(best, score)
            distance += step
    return best
