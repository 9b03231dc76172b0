"""Each type's genes against the rest of its atlas, from sums that one pass over the cells gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Block
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import kernel
from cellkin.core.stats.p_values import false_discovery_rates

MIN_EFFECT = 0.25  # Seurat's long-standing bar; with many cells, any difference is significant
MAX_Q = 0.05  # the usual false discovery rate
TYPES_KEPT = 500  # bounds the memory of remembered tests
PRIOR_CELLS = 20  # what the variance of like genes is worth; it decides only in the smallest types
TREND_STEP = 0.5  # in log2 units; the variance changes little within one
TYPES_IN_TREND = 20  # the largest, which hold nearly all the information


@dataclass(frozen=True)
class Markers:
    """One type's genes."""

    mean: Array
    share: Array  # of the type's cells that express the gene
    effect: Array  # mean log2 expression in the type, less that in the other cells
    q_value: Array  # 1 where the effect is not positive

    @property
    def enriched(self) -> Array:
        return (self.effect >= MIN_EFFECT) & (self.q_value < MAX_Q)


class TypeSums:
    """Each type's number of expressing cells, sum and sum of squares, for every gene."""

    def __init__(self, blocks: Iterable[Block], codes: Array, n_genes: int) -> None:
        """Cells with code -1 belong to no type, but count among the rest."""
        groups = np.where(codes < 0, codes.max() + 1, codes).astype(np.int64)
        self.sizes = np.bincount(groups)
        # Thousands of types would take gigabytes, and have too few cells to need double precision.
        precision = np.float64 if len(self.sizes) <= TYPES_KEPT else np.float32
        self.sums = np.zeros((len(self.sizes), n_genes, 3), precision)
        for span, block in blocks:
            _add_cells(matrices.parts(block), groups[span], self.sums)
        self.total = self.sums.sum(axis=0, dtype=np.float64)
        self.recent: dict[int, Markers] = {}

    @property
    def n_expressing(self) -> Array:
        return self.total[:, 0]

    def markers(self, code: int) -> Markers:
        """One type's tests. They are made when asked for, as an atlas may have thousands of types."""
        if code not in self.recent:
            if len(self.recent) >= TYPES_KEPT:
                self.recent.clear()
            rest = self.total - self.sums[code], self.sizes.sum() - self.sizes[code]
            self.recent[code] = self._test(code, *rest)
        return self.recent[code]

    def contrast(self, code: int, against: list[int]) -> Markers:
        """One type's tests against some other types alone."""
        return self._test(code, self.sums[against].sum(axis=0), int(self.sizes[against].sum()))

    @cached_property
    def _variance_trend(self) -> tuple[Array, Array]:
        """The usual variance within a type, at each mean expression."""
        large = np.argsort(-self.sizes, kind="stable")[:TYPES_IN_TREND]
        large = large[self.sizes[large] > 1]
        sizes = self.sizes[large, None]
        mean, variance = matrices.mean_and_variance(
            self.sums[large, :, 1], self.sums[large, :, 2], sizes
        )
        bins = (mean / TREND_STEP).astype(int).ravel()
        freedom = np.bincount(bins, np.broadcast_to(sizes - 1, mean.shape).ravel(), 1)
        squares = np.bincount(bins, (variance * sizes).ravel(), 1)
        known = np.flatnonzero(freedom)
        if not len(known):
            return np.zeros(1), np.ones(1)
        return (known + 0.5) * TREND_STEP, squares[known] / freedom[known]

    def _test(self, code: int, outside: Array, others: int) -> Markers:
        """One-sided t-tests, with each variance drawn toward that of genes of like expression."""
        size, inside = self.sizes[code], self.sums[code].T
        mean, variance = matrices.mean_and_variance(inside[1], inside[2], size)
        rest, rest_variance = matrices.mean_and_variance(outside.T[1], outside.T[2], max(others, 1))
        effect, freedom = (mean - rest) * (others > 0), size - 1 + PRIOR_CELLS
        variance = (
            size * variance + PRIOR_CELLS * np.interp(mean, *self._variance_trend)
        ) / freedom
        # A few cells can agree by chance, so a type is taken to vary at least as the rest does.
        error = np.sqrt(np.maximum(variance, rest_variance) / size + rest_variance / max(others, 1))
        up, q_values = effect > 0, np.ones(len(effect))
        p_values = stdtr(freedom, -effect[up] / np.maximum(error[up], 1e-3))
        q_values[up] = false_discovery_rates(p_values, int(np.sum(self.n_expressing > 0)))
        return Markers(*np.array([mean, inside[0] / size, effect, q_values], np.float32))


@kernel
def _add_cells(block: Parts, groups: Array, sums: Array) -> None:
    pointers, genes, values = block
    for cell in range(groups.size):
        own = sums[groups[cell]]
        for entry in range(pointers[cell], pointers[cell + 1]):
            gene, value = genes[entry], np.float64(values[entry])
            own[gene, 0] += 1
            own[gene, 1] += value
            own[gene, 2] += value * value
