"""Mutual nearest neighbourhoods between the cells of two species."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core import matrices
from cellkin.core.matrices import Array, Parts
from cellkin.core.neighbors import Neighbors, insert, nearest
from cellkin.core.threads import kernel, map_ranges, simd_kernel

MIN_COSINE = 0.001
MIN_SHARE = 0.1
WEIGHT_STEPS = 2**12  # weights this close are ties, whatever order their terms were added in


def match_cells(
    vectors: tuple[Array, Array], neighborhoods: tuple[csr_array, csr_array], k: int
) -> tuple[csr_array, csr_array]:
    """Match unit vectors in both directions."""
    found = nearest(*vectors, k), nearest(vectors[1], vectors[0], k)
    shares = edge_shares(found[0], len(vectors[1])), edge_shares(found[1], len(vectors[0]))
    forward = mutual_edges(shares, neighborhoods, vectors, k)
    back = mutual_edges(shares[::-1], neighborhoods[::-1], vectors[::-1], k)
    return forward, back


def edge_shares(found: Neighbors, n_targets: int) -> csr_array:
    """Nearest-neighbour edges weighted by cosine, summing to 1 for each cell."""
    graph = matrices.graph_of(found.cells, np.maximum(found.cosines, MIN_COSINE), n_targets)
    return matrices.normalize_rows(graph)


def mutual_edges(
    shares: tuple[csr_array, csr_array],
    neighborhoods: tuple[csr_array, csr_array],
    vectors: tuple[Array, Array],
    k: int,
) -> csr_array:
    """The `k` heaviest mutual edges from each cell of the first species to the second."""
    n_cells, n_targets = shares[0].shape
    # F(a, b) follows a's edges, then steps back into every neighbourhood b that holds their ends.
    outward = matrices.parts(shares[0]), matrices.parts(neighborhoods[1].T.tocsr())
    # F(b, a) follows a's neighbourhood, then steps back along every edge that lands in it.
    inward = matrices.parts(neighborhoods[0]), matrices.parts(shares[1].T.tocsr())
    targets, ranks = np.zeros((n_cells, k), np.int32), np.zeros((n_cells, k), np.float32)

    def match(rows: slice) -> None:
        sums, touched = np.zeros((2, n_targets), np.float32), np.zeros((2, n_targets + 1), np.int32)
        _match(*outward, *inward, *vectors, rows.start, sums, touched, targets[rows], ranks[rows])

    map_ranges(match, n_cells, matrices.ROWS_PER_TASK)
    return matrices.graph_of(targets, np.floor(ranks) / WEIGHT_STEPS, n_targets)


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


@simd_kernel
def _match(
    edges: Parts,
    holders: Parts,
    neighborhoods: Parts,
    senders: Parts,
    vectors: Array,
    other_vectors: Array,
    first: int,
    sums: Array,
    touched: Array,
    targets: Array,
    ranks: Array,
) -> None:
    """Rank candidates by weight in whole steps, with the cosine as the fraction that breaks ties."""
    outward, inward = sums[0], sums[1]
    for row in range(targets.shape[0]):
        cell, best = first + row, ranks[row]
        n_outward = add_two_steps(edges, holders, cell, outward, touched[0])
        n_inward = add_two_steps(neighborhoods, senders, cell, inward, touched[1])
        for other in touched[0, :n_outward]:
            if outward[other] >= MIN_SHARE and inward[other] >= MIN_SHARE:
                steps = np.rint(np.sqrt(outward[other] * inward[other]) * WEIGHT_STEPS)
                if steps + 1 > best[-1]:
                    cosine = np.float32(0)
                    for axis in range(vectors.shape[1]):
                        cosine += vectors[cell, axis] * other_vectors[other, axis]
                    rank = np.float32(steps + 0.5 + 0.49 * cosine)
                    if rank > best[-1]:
                        insert(targets[row], best, np.int64(other), rank)
            outward[other] = 0
        for other in touched[1, :n_inward]:
            inward[other] = 0
