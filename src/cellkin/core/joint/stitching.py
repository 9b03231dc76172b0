"""Step 6, stitching: one graph of all cells, with each species' own edges weighed by the others."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from cellkin.core.atlas.placement import Placement
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.products import add_two_steps
from cellkin.core.compute.threads import kernel, map_ranges
from cellkin.core.pair.model import PairModel

MIN_WEIGHT = 0.3  # SAMap's; it holds a type together where the other species says nothing of it
CELLS_PER_TASK = 8192

Pair = tuple[str, str]


def sample_edges(models: Mapping[Pair, PairModel]) -> dict[Pair, csr_array]:
    """The edges between the samples, from each species to each that it was aligned with."""
    forward = {pair: model.edges[0] for pair, model in models.items()}
    return forward | {(b, a): model.edges[1] for (a, b), model in models.items()}


def cross_edges(
    models: Mapping[Pair, PairModel], placed: Mapping[str, Placement]
) -> dict[Pair, csr_array]:
    """The same between all cells. Every edge ends on a sampled cell."""
    found = {}
    for side in (0, 1):
        for pair, model in models.items():
            source, target = pair[side], pair[1 - side]
            edges, ends = model.edges_of(side, placed[source]), placed[target]
            found[source, target] = csr_array(
                (edges.data, ends.sampled[edges.indices], edges.indptr),
                (edges.shape[0], len(ends.cells)),
            )
    return found


def stitch(
    neighbors: Mapping[str, Array],
    edges: Mapping[Pair, csr_array],
    k: int,
    share_partners: bool = False,
) -> csr_array:
    """The directed graph of all cells, from each species' neighbours and the edges between them.

    With `share_partners`, a cell's edges into all other species together weigh what one species' do.
    """
    blocks = {}
    for name, own in neighbors.items():
        out = {b: graph for (a, b), graph in edges.items() if a == name}
        blocks[name, name] = within_edges(own, [(out[b], edges[b, name]) for b in out], k)
        blocks |= {(name, b): out[b] / len(out) if share_partners else out[b] for b in out}
    return from_blocks(blocks, {name: len(own) for name, own in neighbors.items()})


def neighbor_graph(neighbors: Mapping[str, Array]) -> csr_array:
    """All cells, each linked only to its neighbours in its own atlas."""
    blocks = {
        (name, name): matrices.graph_of(own[:, 1:], 1.0, len(own))
        for name, own in neighbors.items()
    }
    return from_blocks(blocks, {name: len(own) for name, own in neighbors.items()})


def from_blocks(blocks: Mapping[Pair, csr_array], sizes: Mapping[str, int]) -> csr_array:
    """One square matrix with a block for each two species, empty where none is given."""

    def block(a: str, b: str) -> csr_array:
        if (a, b) in blocks:
            return blocks[a, b]
        return csr_array((sizes[a], sizes[b]), dtype=np.float32)

    return vstack([hstack([block(a, b) for b in sizes], format="csr") for a in sizes], format="csr")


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
