"""Step 7, gene correlation: how closely homologs follow each other across both species' cells."""

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import map_ranges, simd_kernel


def correlate(
    pairs: csr_array,
    genes: tuple[csc_array, csc_array],
    within: tuple[csr_array, csr_array],
    across: tuple[csr_array, csr_array],
    weights: Array | None = None,
) -> Array:
    """Correlate the two genes of each entry of `pairs`, averaged over each cell's neighbours.

    `weights` has one for each cell of the first species, then of the second; by default, equal.
    With `A` and `B` the two averaging matrices, `(A x) . (B y)` is `(B' A x) . y`. So a block of
    the first species' genes is carried to the second's cells, and meets sparse columns there.
    """
    to_first = vstack([within[0], matrices.normalize_rows(across[1])], format="csr")
    to_second = vstack([matrices.normalize_rows(across[0]), within[1]], format="csr")
    rows = matrices.entry_rows(pairs)
    first_genes, first_of = np.unique(rows, return_inverse=True)
    second_genes, second_of = np.unique(pairs.indices, return_inverse=True)
    first = matrices.parts(genes[0][:, first_genes])
    second = matrices.parts(genes[1][:, second_genes])
    averaging = matrices.parts(to_first), matrices.parts(to_second)
    weights = np.ones(to_first.shape[0]) if weights is None else weights / weights.mean()
    carry = matrices.parts(matrices.scale_rows(to_second, weights).T.tocsr())
    products = np.zeros(pairs.nnz)

    def first_moments(block: slice) -> tuple[Array, Array]:
        dense = matrices.dense_columns(first, block, genes[0].shape[0])
        averages = matrices.multiply_block(averaging[0], dense)
        edges = slice(*np.searchsorted(first_of, [block.start, block.stop]))
        carried = matrices.multiply_block(carry, averages)
        _dot(carried, first_of[edges] - block.start, second, second_of[edges], products[edges])
        return matrices.column_moments(averages, weights)

    def second_moments(block: slice) -> tuple[Array, Array]:
        dense = matrices.dense_columns(second, block, genes[1].shape[0])
        return matrices.column_moments(matrices.multiply_block(averaging[1], dense), weights)

    if not pairs.nnz:
        return products
    step = matrices.GENES_PER_BLOCK
    of_first = np.hstack(map_ranges(first_moments, len(first_genes), step))
    of_second = np.hstack(map_ranges(second_moments, len(second_genes), step))
    mean_a, variance_a = of_first[:, first_of]
    mean_b, variance_b = of_second[:, second_of]
    covariance = products / to_first.shape[0] - mean_a * mean_b
    return np.clip(covariance * matrices.reciprocal(np.sqrt(variance_a * variance_b)), -1, 1)


@simd_kernel
def _dot(dense: Array, columns: Array, sparse: Parts, genes: Array, out: Array) -> None:
    pointers, cells, values = sparse
    for edge in range(out.size):
        column, total = np.uint32(columns[edge]), 0.0
        start, stop = pointers[genes[edge]], pointers[genes[edge] + 1]
        own_cells, own_values = cells[start:stop], values[start:stop]
        for entry in range(own_cells.size):
            total += dense[np.uint32(own_cells[entry]), column] * own_values[entry]
        out[edge] = total
