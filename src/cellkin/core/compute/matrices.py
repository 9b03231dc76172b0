"""Sparse matrices as the kernels take them, and the products that every step shares."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from cellkin.core.compute.threads import kernel, map_ranges, simd_kernel

Array = NDArray[Any]
Parts = tuple[Array, Array, Array]

GENES_PER_BLOCK = 96  # a dense block of this width stays in cache for thousands of cells
ROWS_PER_TASK = 512


def parts(matrix: csr_array | csc_array) -> Parts:
    """Pointers, indices and values in the one set of types that kernels are compiled for."""
    return (
        plain(matrix.indptr, np.int64),
        plain(matrix.indices, np.int32),
        plain(matrix.data, np.float32),
    )


def plain(array: Array, dtype: type) -> Array:
    """A contiguous, writable array: numba would compile each kernel again for any other kind."""
    return np.require(array, dtype, ["C", "W"])


def with_values(matrix: csr_array | csc_array, values: Array) -> csr_array | csc_array:
    """The same pattern with other values. The pattern is shared, not copied."""
    data = values.astype(np.float32, copy=False)
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def entry_rows(matrix: csr_array | csc_array) -> Array:
    """The row of each stored entry of a CSR matrix, or its column for CSC."""
    return np.repeat(np.arange(matrix.indptr.size - 1, dtype=np.int32), np.diff(matrix.indptr))


def keep_entries(matrix: csr_array | csc_array, keep: Array) -> csr_array | csc_array:
    """A copy with only the stored entries that `keep` marks."""
    size = int(np.count_nonzero(keep))
    pointers = np.zeros(len(matrix.indptr), np.int64)
    indices, values = np.empty(size + 1, np.int32), np.empty(size + 1, np.float32)
    _copy_kept(parts(matrix), plain(keep, np.bool_), pointers, indices, values)
    return type(matrix)(
        (values[:-1], indices[:-1], pointers.astype(index_type(size))), matrix.shape
    )


@kernel
def _copy_kept(matrix: Parts, keep: Array, pointers: Array, indices: Array, values: Array) -> None:
    """Every entry is written, and the next overwrites one that is not kept, which spares a branch."""
    size = np.uint64(0)
    for row in range(pointers.size - 1):
        for entry in range(np.uint64(matrix[0][row]), np.uint64(matrix[0][row + 1])):
            indices[size], values[size] = matrix[1][entry], matrix[2][entry]
            size += np.uint64(keep[entry])
        pointers[row + 1] = size


@numba.njit(inline="always")
def lower_bound(ordered: Array, start: int, stop: int, value: int) -> int:
    """The first place from `start` to `stop` that holds `value` or more. It takes no branches."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (ordered[np.uint64(start + half - 1)] < value)
        size -= half
    return start + (size > 0 and ordered[np.uint64(start)] < value)


def reduce_rows(operation: np.ufunc, matrix: csr_array | csc_array, dtype: Any = None) -> Array:
    """Reduce the stored entries of each CSR row or CSC column; 0 where there are none."""
    filled = np.flatnonzero(np.diff(matrix.indptr))
    result = np.zeros(matrix.indptr.size - 1, dtype or np.float32)
    result[filled] = operation.reduceat(matrix.data, matrix.indptr[filled], dtype=result.dtype)
    return result


def row_moments(matrix: csr_array | csc_array) -> Array:
    """The sum and the sum of squares of each CSR row or CSC column, in double precision."""
    sums = np.zeros((2, len(matrix.indptr) - 1))
    _add_row_powers(plain(matrix.indptr, np.int64), plain(matrix.data, np.float32), sums)
    return sums


@simd_kernel
def _add_row_powers(pointers: Array, values: Array, sums: Array) -> None:
    for row in range(pointers.size - 1):
        own, total, squares = values[pointers[row] : pointers[row + 1]], 0.0, 0.0
        for entry in range(own.size):
            total += np.float64(own[entry])
            squares += np.float64(own[entry]) ** 2
        sums[0, row], sums[1, row] = total, squares


def reciprocal(values: Array) -> Array:
    """`1 / values`, and 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 0)


def scale_rows(matrix: csr_array | csc_array, factors: Array) -> csr_array | csc_array:
    """Multiply each CSR row or CSC column by its factor."""
    scaled = np.repeat(factors.astype(np.float32), np.diff(matrix.indptr))
    return with_values(matrix, np.multiply(scaled, matrix.data, out=scaled, casting="same_kind"))


def normalize_rows(matrix: csr_array) -> csr_array:
    """Scale each row to sum to 1; an empty row stays empty."""
    return scale_rows(matrix, reciprocal(reduce_rows(np.add, matrix)))


def unit_rows(vectors: Array) -> Array:
    """Scale each row to length 1, so that a product is a cosine."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.ascontiguousarray(vectors * reciprocal(lengths)[:, None], np.float32)


def index_type(largest: int) -> type:
    """The narrowest type in which scipy can count this many entries."""
    return np.int32 if largest < 2**31 else np.int64


def even_pointers(n_rows: int, width: int) -> Array:
    """The pointers of a sparse matrix whose rows all have `width` entries."""
    return np.arange(n_rows + 1, dtype=index_type(n_rows * width)) * width


def graph_of(targets: Array, weights: Array | float, n_targets: int) -> csr_array:
    """Make a graph from equally long lists of targets, in their order. Zero weights are dropped."""
    values = np.broadcast_to(np.float32(weights), targets.shape).ravel()
    pointers = even_pointers(*targets.shape)
    graph = csr_array((values, targets.ravel(), pointers), shape=(len(targets), n_targets))
    return keep_entries(graph, values > 0)


def multiply(matrix: csr_array, dense: Array) -> Array:
    """`matrix @ dense` in float32, on all threads."""
    arrays, dense = parts(matrix), plain(dense, np.float32)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)
    map_ranges(
        lambda rows: multiply_rows(*arrays, rows.start, dense, product[rows]),
        len(product),
        ROWS_PER_TASK,
    )
    return product


def multiply_block(arrays: Parts, dense: Array) -> Array:
    """The same product on the calling thread, for work that is already split."""
    product = np.empty((arrays[0].size - 1, dense.shape[1]), np.float32)
    multiply_rows(*arrays, 0, dense, product)
    return product


@simd_kernel
def multiply_rows(
    pointers: Array, indices: Array, values: Array, first: int, dense: Array, out: Array
) -> None:
    """Fill `out` with the rows of a sparse-by-dense product from row `first` on."""
    width = dense.shape[1]
    for row in range(out.shape[0]):
        total = out[row]
        for column in range(width):
            total[column] = 0
        entry, stop = pointers[first + row], pointers[first + row + 1]
        # Four entries a pass: a quarter of the loads and stores of `total`.
        while entry + 4 <= stop:
            a, b = dense[indices[entry]], dense[indices[entry + 1]]
            c, d = dense[indices[entry + 2]], dense[indices[entry + 3]]
            wa, wb, wc, wd = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for column in range(width):
                total[column] += wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]
            entry += 4
        while entry < stop:
            a, wa = dense[indices[entry]], values[entry]
            for column in range(width):
                total[column] += wa * a[column]
            entry += 1


def dense_columns(arrays: Parts, columns: slice, n_rows: int) -> Array:
    """A range of the columns of a CSC matrix, dense."""
    block = np.zeros((n_rows, columns.stop - columns.start), np.float32)
    _scatter_columns(*arrays, columns.start, block)
    return block


@kernel
def _scatter_columns(pointers: Array, rows: Array, values: Array, first: int, out: Array) -> None:
    for column in range(out.shape[1]):
        for entry in range(pointers[first + column], pointers[first + column + 1]):
            out[rows[entry], column] = values[entry]


def column_moments(block: Array) -> tuple[Array, Array]:
    """The mean and variance of each column of a dense block."""
    sums, squares = np.zeros((2, block.shape[1]))
    _add_powers(block, sums, squares)
    return mean_and_variance(sums, squares, len(block))


@simd_kernel
def _add_powers(block: Array, sums: Array, squares: Array) -> None:
    for row in range(block.shape[0]):
        for column in range(block.shape[1]):
            value = np.float64(block[row, column])
            sums[column] += value
            squares[column] += value * value


def gene_moments(genes: csc_array) -> tuple[Array, Array]:
    """The mean and variance of each column of a sparse matrix."""
    sums, squares = row_moments(genes)
    return mean_and_variance(sums, squares, genes.shape[0])


def mean_and_variance(sums: Array, squares: Array, count: Array | int) -> tuple[Array, Array]:
    """Moments from sums. A variance that is only float32 rounding becomes 0."""
    mean = sums / count
    variance = squares / count - mean**2
    return mean, np.where(variance > 1e-6 * mean**2, variance, 0)


def undirected(graph: csr_array) -> csr_array:
    """UMAP's fuzzy union of the two directions: the chance that either edge is there."""
    return csr_array(graph + graph.T - graph.multiply(graph.T))
