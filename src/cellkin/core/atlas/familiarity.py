"""How like its nearest sampled cells a cell is, in its genes.

PCs cannot tell: a type that the atlas never had has no PC, and lands beside some other type. So a
cell's counts are compared with those of its nearest cells, by their Bhattacharyya coefficient, over
what the sampling noise at its depth would leave of that.
"""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas import pooling
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import map_ranges, simd_kernel

GENES = 2000  # of highest SAM weight; 500 missed more of the types that were held out
# Against the sample's own cells. Held-out cells of known types reached about 0.98, those of another
# strain 0.90 or more, and most types that were taken out of the atlas under 0.90.
STRANGE, FAMILIAR = 0.85, 0.97


def agreement(
    shares: csr_array, depths: Array, nearest: Array, of_sample: csr_array, weights: Array
) -> Array:
    """About 1 for a cell that differs from the pool of its `nearest` by sampling noise alone.

    `shares` and `of_sample` are cells by genes, as `pooling.shares` gives them.
    """
    pools = matrices.parts(matrices.graph_of(nearest, 1 / nearest.shape[1], of_sample.shape[0]))
    own, sample = matrices.parts(shares), matrices.parts(of_sample)
    squares = matrices.plain(weights**2, np.float32)
    counts_per_share = matrices.plain(depths / pooling.TOTAL, np.float32)
    found = np.zeros(len(nearest), np.float32)

    def compare(rows: slice) -> None:
        pooled = np.zeros((rows.stop - rows.start, len(weights)), np.float32)
        pooling.add_pools(pools, sample, rows.start, pooled)
        _compare(own, rows.start, pooled, squares, counts_per_share[rows], found[rows])

    map_ranges(compare, len(found), pooling.ROWS_PER_TASK)
    return found


def familiarity(relative_agreement: Array) -> Array:
    """From 0, for a cell unlike any of the atlas, to 1."""
    return np.interp(relative_agreement, [STRANGE, FAMILIAR], [0, 1])


@simd_kernel
def _compare(
    cells: Parts, first: int, pooled: Array, weights: Array, scales: Array, out: Array
) -> None:
    pointers, genes, values = cells
    for row in range(out.size):
        pool, scale = pooled[row], scales[row]
        overlap = own_total = pool_total = by_chance = np.float32(1e-12)
        for entry in range(pointers[first + row], pointers[first + row + 1]):
            gene = genes[entry]
            overlap += weights[gene] * np.sqrt(values[entry] * pool[gene])
            own_total += weights[gene] * values[entry]
        for gene in range(pool.size):
            # The mean root of a Poisson count, over the root of its mean, to within 4%.
            mean = pool[gene] * scale
            kept = np.sqrt(
                mean / (mean + np.float32(1) / (np.float32(1) + np.float32(0.75) * mean))
            )
            pool_total += weights[gene] * pool[gene]
            by_chance += weights[gene] * pool[gene] * kept
        out[row] = overlap / np.sqrt(own_total) * np.sqrt(pool_total) / by_chance
