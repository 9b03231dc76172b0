"""Products of two sparse graphs that are never held whole."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.neighbors import insert
from cellkin.core.compute.threads import kernel, map_ranges, simd_kernel


def heaviest_of_product(first: csr_array, second: csr_array, k: int) -> csr_array:
    """The `k` heaviest entries in each row of `first @ second`, which is never held whole."""
    steps, n_columns = (matrices.parts(first), matrices.parts(second)), second.shape[1]
    columns, weights = (np.zeros((first.shape[0], k), kind) for kind in (np.int32, np.float32))

    def keep(rows: slice) -> None:
        sums, touched = np.zeros(n_columns, np.float32), np.zeros(n_columns + 1, np.int32)
        _keep_heaviest(*steps, rows.start, sums, touched, columns[rows], weights[rows])

    map_ranges(keep, len(columns), matrices.ROWS_PER_TASK)
    return matrices.graph_of(columns, weights, n_columns)


def with_totals(edges: csr_array, totals: Array) -> csr_array:
    """Scale each cell's edges to a total, as far as weights of at most 1 allow."""
    scaled = matrices.scale_rows(matrices.normalize_rows(edges), totals)
    np.clip(scaled.data, 1e-12, 1, out=scaled.data)
    return scaled


@kernel
def _keep_heaviest(
    first: Parts,
    second: Parts,
    start: int,
    sums: Array,
    touched: Array,
    columns: Array,
    weights: Array,
) -> None:
    for row in range(len(columns)):
        count = add_two_steps(first, second, start + row, sums, touched)
        for column in touched[:count]:
            if sums[column] > weights[row, -1]:
                insert(columns[row], weights[row], np.int64(column), sums[column])
            sums[column] = 0


@simd_kernel
def add_two_steps(first: Parts, second: Parts, row: int, sums: Array, touched: Array) -> int:
    """Add one row of `first @ second` to `sums`. List the columns reached, and count them."""
    count = 0
    for edge in range(first[0][row], first[0][row + 1]):
        middle, weight = first[1][edge], first[2][edge]
        start, stop = second[0][middle], second[0][middle + 1]
        columns, values = second[1][start:stop], second[2][start:stop]
        for step in range(columns.size):
            column = np.uint32(columns[step])
            touched[np.uint32(count)] = column
            count += sums[column] == 0
            sums[column] += weight * values[step] + np.float32(1e-30)  # never back to 0
    return count
