"""Step 7, gene correlation: how closely homologs follow each other across both species' cells."""

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import map_ranges, simd_kernel

MAX_CELLS = 6000  # whose neighbourhoods are looked at; a correlation is then within about 0.01


def correlate(
    pairs: csr_array,
    genes: tuple[csc_array, csc_array],
    within: tuple[csr_array, csr_array],
    across: tuple[csr_array, csr_array],
) -> Array:
    """Correlate the two genes of each entry of `pairs`, averaged over each cell's neighbours.

    With `A` and `B` the two averaging matrices, `(A x) . (B y)` is `(B' A x) . y`. So a block of
    the first species' genes is carried to the second's cells, and meets sparse columns there.
    """
    to_first = vstack([within[0], matrices.normalize_rows(across[1])], format="csr")
    to_second = vstack([matrices.normalize_rows(across[0]), within[1]], format="csr")
    if to_first.shape[0] > MAX_CELLS:
        some = np.sort(np.random.default_rng(0).choice(to_first.shape[0], MAX_CELLS, replace=False))
        to_first, to_second = to_first[some], to_second[some]
    rows = matrices.entry_rows(pairs)
    first_genes, first_of = np.unique(rows, return_inverse=True)
    second_genes, second_of = np.unique(pairs.indices, return_inverse=True)
    first = matrices.parts(genes[0][:, first_genes])
    second = matrices.parts(genes[1][:, second_genes])
    averaging = matrices.parts(to_first), matrices.parts(to_second)
    carry = matrices.parts(to_second.T.tocsr())
    products = np.zeros(pairs.nnz)

    def first_moments(block: slice) -> tuple[Array, Array]:
        dense = matrices.dense_columns(first, block, genes[0].shape[0])
        averages = matrices.multiply_block(averaging[0], dense)
        edges = slice(*np.searchsorted(first_of, [block.start, block.stop]))
        carried = matrices.multiply_block(carry, averages)
        _dot(carried, first_of[edges] - block.start, second, second_of[edges], products[edges])
        return matrices.column_moments(averages)

    def second_moments(block: slice) -> tuple[Array, Array]:
        dense = matrices.dense_columns(second, block, genes[1].shape[0])
        return matrices.column_moments(matrices.multiply_block(averaging[1], dense))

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


def correlate_profiles(
    pairs: csr_array, profiles: list[Array], across: tuple[csr_array, csr_array], weights: Array
) -> Array:
    """The same for a few weighted points, each of which is dense and is its own neighbourhood."""
    out, back = (matrices.parts(matrices.normalize_rows(edges)) for edges in across)
    shares = (weights / weights.sum()).astype(np.float32)

    def directions(side: int) -> Array:
        """Genes by the points of both species, such that a product is a correlation."""
        found = np.empty((profiles[side].shape[1], len(shares)), np.float32)

        def fill(genes: slice) -> None:
            own = np.ascontiguousarray(profiles[side][:, genes])
            carried = matrices.multiply_block(out if side else back, own)
            both = np.vstack([carried, own] if side else [own, carried])
            both -= (mean := shares @ both)
            both *= np.sqrt(shares)[:, None]
            variance = np.einsum("ij,ij->j", both, both)
            both *= matrices.reciprocal(np.sqrt(variance * (variance > 1e-6 * mean**2)))
            found[genes] = both.T

        map_ranges(fill, len(found), 2 * matrices.GENES_PER_BLOCK)
        return found

    first, second, products = directions(0), directions(1), np.zeros(pairs.nnz)
    rows, columns = matrices.entry_rows(pairs), matrices.parts(pairs)[1]
    map_ranges(
        lambda e: _dot_rows(first, rows[e], second, columns[e], products[e]), pairs.nnz, 2**14
    )
    return np.clip(products, -1, 1)


@simd_kernel
def _dot_rows(first: Array, rows: Array, second: Array, columns: Array, out: Array) -> None:
    for edge in range(out.size):
        ours, theirs, total = first[rows[edge]], second[columns[edge]], np.float32(0)
        for point in range(ours.size):
            total += ours[point] * theirs[point]
        out[edge] = total
