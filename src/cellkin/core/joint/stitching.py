"""Within-species edges of the stitched graph, weighted by what the other species say."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.products import add_two_steps
from cellkin.core.compute.threads import kernel, map_ranges

MIN_WEIGHT = 0.3
CELLS_PER_TASK = 8192


def cell_alignment(edges: csr_array, k: int) -> Array:
    """How firmly each cell is tied to the other species, from 0 to 1."""
    return np.minimum(matrices.reduce_rows(np.add, edges) / k, 1)


def within_edges(
    neighbors: Array, partners: Sequence[tuple[csr_array, csr_array]], k: int
) -> csr_array:
    """Weigh a species' own edges. `partners` has the edges out to and back from each other one."""
    targets = np.ascontiguousarray(neighbors[:, 1:])
    shared = sum(_round_trips(targets, out, back) for out, back in partners)
    relative = shared * matrices.reciprocal(np.max(shared, axis=1))[:, None]
    alignment = np.mean([cell_alignment(out, k) for out, _ in partners], axis=0)
    weights = np.clip(relative, MIN_WEIGHT, 1) * (1 - alignment[:, None])
    return matrices.graph_of(targets, weights, len(targets))


def _round_trips(targets: Array, out: csr_array, back: csr_array) -> Array:
    """The one-mode projection, only at each cell's own neighbours."""
    steps = [matrices.parts(matrices.normalize_rows(edges)) for edges in (out, back)]
    chances = np.zeros(targets.shape, np.float32)

    def project(rows: slice) -> None:
        sums, touched = np.zeros(len(targets), np.float32), np.zeros(len(targets) + 1, np.int32)
        _project(steps[0], steps[1], rows.start, targets[rows], sums, touched, chances[rows])

    map_ranges(project, len(targets), CELLS_PER_TASK)
    return chances


@kernel
def _project(
    out: Parts, back: Parts, first: int, targets: Array, sums: Array, touched: Array, chances: Array
) -> None:
    for row in range(targets.shape[0]):
        count = add_two_steps(out, back, first + row, sums, touched)
        for place in range(targets.shape[1]):
            chances[row, place] = sums[targets[row, place]]
        for cell in touched[:count]:
            sums[cell] = 0
