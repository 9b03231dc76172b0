"""Step 5, mutual nearest neighbourhoods between the cells of two species."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.neighbors import Neighbors, insert, nearest
from cellkin.core.compute.products import add_two_steps
from cellkin.core.compute.threads import map_ranges, simd_kernel

MIN_COSINE = 0.001  # SAMap's floor, which keeps every share positive
MIN_SHARE = 0.1  # SAMap's; a weaker tie between neighbourhoods is taken for chance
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
