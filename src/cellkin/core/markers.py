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


@dataclass(frozen=True)
class Markers:
    """Types by genes."""

    mean: Array
    share: Array  # of the type's cells that express the gene
    effect: Array  # mean log2 expression in the type, less that in the other cells
    q_value: Array

    def of(self, code: int) -> "Markers":
        """One type's row."""
        return Markers(self.mean[code], self.share[code], self.effect[code], self.q_value[code])

    @property
    def enriched(self) -> Array:
        return (self.effect >= MIN_EFFECT) & (self.q_value < MAX_Q)


def find_markers(blocks: Iterable[Block], codes: Array, n_genes: int) -> Markers:
    """One-sided t-tests. Cells with code -1 belong to no type, but count among the rest."""
    n_types = codes.max() + 1
    groups = np.where(codes < 0, n_types, codes).astype(np.int64)
    sums = np.zeros((n_types + 1, n_genes, 3))
    for span, block in blocks:
        _add_cells(matrices.parts(block), groups[span], sums)
    total, sizes = sums.sum(axis=0), np.bincount(groups)
    tested = total[:, 0] > 0
    found = np.zeros((4, n_types, n_genes), np.float32)
    for code in range(n_types):
        size, others = sizes[code], max(len(codes) - sizes[code], 1)
        outside = total - sums[code]
        mean, variance = matrices.mean_and_variance(sums[code, :, 1], sums[code, :, 2], size)
        rest, rest_variance = matrices.mean_and_variance(outside[:, 1], outside[:, 2], others)
        effect = (mean - rest) * (size < len(codes))
        # A few cells can agree by chance, so a type is taken to vary at least as the rest does.
        error = np.sqrt(
            np.maximum(variance, rest_variance) / max(size - 1, 1) + rest_variance / others
        )
        q_values = np.ones(n_genes)
        p_values = stdtr(max(size - 1, 1), -(effect / np.maximum(error, 1e-3))[tested])
        q_values[tested] = false_discovery_rates(p_values)
        found[:, code] = mean, sums[code, :, 0] / size, effect, q_values
    return Markers(*found)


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
