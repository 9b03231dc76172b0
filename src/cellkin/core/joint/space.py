"""The one space of all species, in which matching cells lie together and the others stay apart.

Every species starts in axes of its own. Cells then move toward their matches, along with their
neighbours, so that a type keeps its shape. A cell without a counterpart has nowhere to move.
benchmarks/embedding.py scores it.
"""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import block_diag, csr_array

from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import nearest
from cellkin.core.joint.stitching import Pair, cell_alignment, from_blocks

DIMENSIONS = 30  # 50 gained nothing
MAX_WIDTH = 200  # of all species' axes together; more are folded into these at random
UNMATCHED, MATCHED = 0.2, 0.6  # alignments; types whose partner was removed stayed under the first
COARSE_STEPS = 6  # each halves the distance between matched types
# A type's matches crowd on its most typical cells. These steps use the nearest cells instead, which
# mixes the species within a type. More of them begin to pull in its neighbours too.
FINE_STEPS, FINE_MATCHES = 3, 3


def joint_coordinates(
    atlases: Mapping[str, PreparedAtlas], edges: Mapping[Pair, csr_array], k: int
) -> dict[str, Array]:
    """The sampled cells of each species, by `DIMENSIONS` axes at most."""
    # The pairs come in an order that the species' names and order do not change.
    sizes = {name: len(atlases[name].cells) for name, _ in edges}
    cuts = np.cumsum(list(sizes.values()))[:-1]
    pooling = csr_array(block_diag([atlases[n].landmarks.pooling for n in sizes], "csr"))
    gates = {
        pair: np.interp(cell_alignment(own, k), [UNMATCHED, MATCHED], [0, 1])
        for pair, own in edges.items()
    }

    def smooth(values: Array) -> Array:
        return matrices.multiply(pooling, values)

    def pulls(matches: Mapping[Pair, csr_array]) -> csr_array:
        """How strongly each cell is drawn to each other. Both must have a counterpart."""
        blocks = {}
        for (a, b), own in matches.items():
            shares = matrices.scale_rows(matrices.normalize_rows(own), gates[a, b])
            blocks[a, b] = matrices.with_values(shares, shares.data * gates[b, a][shares.indices])
        return from_blocks(blocks, sizes)

    spots, graph = (
        matrices.unit_rows(smooth(_own_axes([atlases[n].pcs for n in sizes]))),
        pulls(edges),
    )
    for _ in range(COARSE_STEPS):
        spots += smooth(smooth(_to_mean(graph, spots)))
    spots -= spots.mean(axis=0)
    spots = spots @ np.ascontiguousarray(
        np.linalg.eigh(spots.T @ spots)[1][:, ::-1][:, :DIMENSIONS]
    )
    for _ in range(FINE_STEPS):
        parts = dict(zip(sizes, np.split(spots, cuts), strict=True))
        shift = _to_mean(pulls({(a, b): _closest(parts[a], parts[b]) for a, b in edges}), spots)
        spots = spots + (shift + smooth(shift)) / 2
    return dict(zip(sizes, np.split(spots, cuts), strict=True))


def _own_axes(pcs: list[Array]) -> Array:
    units = [matrices.unit_rows(own) for own in pcs]
    if sum(own.shape[1] for own in units) <= MAX_WIDTH:
        return block_diag(list(map(csr_array, units))).toarray()
    rng = np.random.default_rng(0)
    turns = (np.linalg.qr(rng.standard_normal((MAX_WIDTH, own.shape[1])))[0].T for own in units)
    return np.vstack(
        [own @ turn.astype(np.float32) for own, turn in zip(units, turns, strict=True)]
    )


def _to_mean(graph: csr_array, spots: Array) -> Array:
    """The step from each cell to the weighted mean of itself and the cells that draw it."""
    totals = matrices.reduce_rows(np.add, graph)[:, None]
    return (matrices.multiply(graph, spots) - totals * spots) / (1 + totals)


def _closest(queries: Array, references: Array) -> csr_array:
    # The nearest by distance has the highest product, less half its own squared length.
    padded = np.pad(queries, ((0, 0), (0, 1)), constant_values=-0.5)
    found = nearest(
        padded, np.column_stack([references, np.sum(references**2, axis=1)]), FINE_MATCHES
    )
    return matrices.graph_of(found.cells, 1.0, len(references))
