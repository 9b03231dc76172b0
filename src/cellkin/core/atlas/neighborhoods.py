"""Step 3, neighbourhoods: what each cell reaches in a few hops, capped by its cluster's size."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.matrices import Array, graph_of
from cellkin.core.compute.threads import kernel

CELLS_FOR_THIRD_HOP = 20_000  # the paper's: in a larger atlas, two hops span too little of a type
MAX_NEIGHBORHOOD = 400  # all that two hops can reach; unbounded, the cost would be quadratic


def neighborhoods(neighbors: Array, clusters: Array, n_in_atlas: int = 0) -> csr_array:
    """What each cell reaches in a few hops, nearest first, cut to the size of its cluster."""
    n_cells = len(neighbors)
    sizes = np.minimum(np.bincount(clusters)[clusters], MAX_NEIGHBORHOOD)
    members = np.full((n_cells, sizes.max()), -1, np.int32)
    hops = 2 if max(n_cells, n_in_atlas) < CELLS_FOR_THIRD_HOP else 3
    _walk(neighbors, hops, sizes, members, np.full(n_cells, -1, np.int32))
    return graph_of(np.maximum(members, 0), (members >= 0).astype(np.float32), n_cells)


@kernel
def _walk(neighbors: Array, hops: int, sizes: Array, members: Array, seen_from: Array) -> None:
    for cell in range(neighbors.shape[0]):
        queue = members[cell]
        queue[0], seen_from[cell] = cell, cell
        visited, filled = 0, 1
        for _ in range(hops):
            frontier, visited = range(visited, filled), filled
            for place in frontier:
                for other in neighbors[queue[place]]:
                    if filled < sizes[cell] and seen_from[other] != cell:
                        queue[filled], seen_from[other] = other, cell
                        filled += 1
