"""A range of genes, rounded once to whole levels, from which both distributions are built."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellkin.core.compute.matrices import Array, Parts, lower_bound
from cellkin.core.compute.simd import prefetch
from cellkin.core.compute.threads import kernel, simd_kernel

AHEAD = 4  # rows lie far apart in memory, so each is asked for this early
MAX_LEVELS, MAX_SUM = 4096, 100_000  # whole counts are exact within both
LEVELS_TO_MAX, LEVELS_TO_MEAN = 24, 8  # other values are rounded at least this finely


@dataclass(frozen=True)
class Levels:
    """A CSC matrix of levels from 1 up, with the size of each gene's `step` and its `total`."""

    pointers: Array
    cells: Array
    levels: Array
    step: Array
    total: Array
    histograms: Array  # each gene's number of cells at each level from 0, one after the other
    histogram_starts: Array

    @classmethod
    def of(cls, expression: Parts, genes: slice, most_neighbors: int) -> Levels:
        """Take a range of the columns of a sorted CSR matrix that has no stored zeros."""
        pointers, cells, values = _columns(*expression, genes.start, genes.stop - genes.start)
        max_level = max(LEVELS_TO_MAX, min(MAX_LEVELS, MAX_SUM // (most_neighbors + 1)))
        levels, (step, total) = np.empty(len(values), np.uint16), np.zeros((2, len(pointers) - 1))
        highest = np.zeros(len(step), np.int64)
        _round(pointers, values, max_level, levels, step, total, highest)
        starts = np.concatenate([[0], np.cumsum(highest + 1)])
        histograms = np.zeros(starts[-1], np.int64)
        _count_levels(pointers, levels, starts, histograms)
        return cls(pointers, cells, levels, step, total, histograms, starts)

    @cached_property
    def n_cells(self) -> Array:
        return np.diff(self.pointers)

    @cached_property
    def highest(self) -> Array:
        return np.diff(self.histogram_starts) - 1


@kernel
def _columns(pointers: Array, genes: Array, values: Array, first: int, count: int) -> Parts:
    """A range of a sorted CSR matrix's columns as CSC."""
    n_cells = pointers.size - 1
    spans, starts = np.zeros((n_cells + AHEAD, 2), np.uint64), np.zeros(count + 2, np.int64)
    for cell in range(n_cells):
        spans[cell, 0] = lower_bound(genes, pointers[cell], pointers[cell + 1], first)
        spans[cell, 1] = lower_bound(genes, pointers[cell], pointers[cell + 1], first + count)
    for cell in range(n_cells):
        prefetch(genes, spans[cell + AHEAD, 0], spans[cell + AHEAD, 1])
        for entry in range(spans[cell, 0], spans[cell, 1]):
            starts[np.uint64(genes[entry] - first + 2)] += 1
    for gene in range(2, count + 2):
        starts[gene] += starts[gene - 1]
    cells, kept = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    for cell in range(n_cells):
        prefetch(genes, spans[cell + AHEAD, 0], spans[cell + AHEAD, 1])
        prefetch(values, spans[cell + AHEAD, 0], spans[cell + AHEAD, 1])
        for entry in range(spans[cell, 0], spans[cell, 1]):
            column = np.uint64(genes[entry] - first + 1)
            slot = np.uint64(starts[column])
            cells[slot], kept[slot] = cell, values[entry]
            starts[column] += 1
    return starts[:-1], cells, kept


@simd_kernel
def _round(
    pointers: Array,
    values: Array,
    max_level: int,
    levels: Array,
    steps: Array,
    totals: Array,
    highest: Array,
) -> None:
    for gene in range(steps.size):
        span = slice(pointers[gene], pointers[gene + 1])
        own, rounded = values[span], levels[span]
        if not own.size:
            continue
        # The bits of positive floats sort as the floats do, and integer maxima are SIMD.
        bits, top_bits, total, fractional = own.view(np.int32), np.int32(0), 0.0, 0
        for entry in range(own.size):
            top_bits = max(top_bits, bits[entry])
            total += own[entry]
            fractional += own[entry] != np.rint(own[entry])
        top = np.float64(np.int32(top_bits).view(np.float32))
        step = min(top / LEVELS_TO_MAX, total / own.size / LEVELS_TO_MEAN) if fractional else 1.0
        steps[gene], totals[gene] = max(step, top / max_level), total
        scale = 1 / steps[gene]
        top_level = np.int32(0)
        for entry in range(own.size):
            level = max(np.int32(own[entry] * scale + 0.5), np.int32(1))
            rounded[entry], top_level = level, max(top_level, level)
        highest[gene] = top_level


@kernel
def _count_levels(pointers: Array, levels: Array, starts: Array, histograms: Array) -> None:
    for gene in range(pointers.size - 1):
        histogram = histograms[starts[gene] : starts[gene + 1]]
        for level in levels[pointers[gene] : pointers[gene + 1]]:
            histogram[level] += 1
