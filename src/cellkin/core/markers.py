"""Each type's genes against the rest of its atlas, from sums that one pass over the cells gives."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from cellkin.core import matrices
from cellkin.core.expression import Block
from cellkin.core.matrices import Array, Parts
from cellkin.core.p_values import false_discovery_rates
from cellkin.core.threads import kernel

MIN_EFFECT = 0.25
MAX_Q = 0.05
TYPES_KEPT = 500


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
        self.sums = np.zeros((len(self.sizes), n_genes, 3))
        for span, block in blocks:
            _add_cells(matrices.parts(block), groups[span], self.sums)
        self.total = self.sums.sum(axis=0)
        self.recent: dict[int, Markers] = {}

    @property
    def n_expressing(self) -> Array:
        return self.total[:, 0]

    def markers(self, code: int) -> Markers:
        """One type's tests. They are made when asked for, as an atlas may have thousands of types."""
        if code not in self.recent:
            if len(self.recent) >= TYPES_KEPT:
                self.recent.clear()
            self.recent[code] = self._test(code)
        return self.recent[code]

    def _test(self, code: int) -> Markers:
        """One-sided t-tests."""
        size, others = self.sizes[code], self.sizes.sum() - self.sizes[code]
        inside, outside = self.sums[code].T, (self.total - self.sums[code]).T
        mean, variance = matrices.mean_and_variance(inside[1], inside[2], size)
        rest, rest_variance = matrices.mean_and_variance(outside[1], outside[2], max(others, 1))
        effect, freedom = (mean - rest) * (others > 0), max(size - 1, 1)
        # A few cells can agree by chance, so a type is taken to vary at least as the rest does.
        error = np.sqrt(
            np.maximum(variance, rest_variance) / freedom + rest_variance / max(others, 1)
        )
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
