"""A neighbour graph as triku's kernels take it, with its cells in place and shuffled."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import kernel


@dataclass(frozen=True)
class Neighborhoods:
    """The graph's nodes are numbered so that neighbours lie close in memory."""

    pointers: Array
    neighbors: Array
    seatings: list[Array]  # each cell's node: in the real graph, and then perhaps in a shuffle
    draws: Array  # the different numbers of neighbours that cells have, ascending
    kind_of_cell: Array  # the place of each cell's number among those

    @classmethod
    def of(cls, graph: csr_array, shuffle: np.random.Generator | None = None) -> Neighborhoods:
        """Take a graph without loops."""
        degrees = np.diff(graph.indptr)
        pointers, neighbors, nodes = _renumber(*matrices.parts(graph)[:2])
        seatings = [nodes]
        if shuffle is not None:
            # Cells swap only with those of equal degree, so the expected distributions stay valid.
            swapped = np.lexsort((shuffle.random(len(degrees)), degrees))
            seatings.append(np.empty_like(nodes))
            seatings[1][swapped] = nodes[np.argsort(degrees, kind="stable")]
        return cls(pointers, neighbors, seatings, *np.unique(degrees, return_inverse=True))


def without_loops(graph: csr_array) -> csr_array:
    """Every stored edge but a cell's edge to itself."""
    return matrices.keep_entries(graph, graph.indices != matrices.entry_rows(graph))


@kernel
def _renumber(pointers: Array, targets: Array) -> tuple[Array, Array, Array]:
    """The graph with its cells numbered breadth first, and each cell's new number."""
    size = pointers.size - 1
    nodes, queue = np.empty(size, np.int32), np.empty(size, np.int32)
    new_pointers, new_targets = np.zeros(size + 1, np.int64), np.empty(targets.size, np.uint32)
    nodes.fill(-1)
    reached = unreached = 0
    for node in range(size):
        if node == reached:
            while nodes[unreached] >= 0:
                unreached += 1
            nodes[unreached], queue[node] = node, unreached
            reached += 1
        edge = new_pointers[node]
        for target in targets[pointers[queue[node]] : pointers[queue[node] + 1]]:
            if nodes[target] < 0:
                nodes[target], queue[reached] = reached, target
                reached += 1
            new_targets[edge] = nodes[target]
            edge += 1
        new_pointers[node + 1] = edge
    return new_pointers, new_targets, nodes
