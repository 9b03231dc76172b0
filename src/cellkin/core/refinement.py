"""The steps of the default preset that go beyond the paper. Each does nothing when it is off."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from cellkin.core import matrices
from cellkin.core.atlas import Prepared
from cellkin.core.matrices import Array
from cellkin.core.mutual import Matches, heaviest_of_product, likeness, with_totals
from cellkin.core.parameters import Parameters

KEPT_BY_DENOISING = 0.3
MUTUAL_NEIGHBOR_WEIGHT = 6
# In a small atlas, 20 neighbours would span several types.
CELLS_PER_NEIGHBOR, MIN_NEIGHBORS = 15, 4
OWN_VOTE = 0.25
MIN_ALIGNMENT, ALIGNMENT_SMOOTHING = 0.02, 8

Edges = tuple[csr_array, csr_array]


def smoothing_graph(neighbors: Array) -> csr_array:
    """Averages over each cell's other neighbours, most over those that have it as a neighbour too."""
    count = max(MIN_NEIGHBORS, len(neighbors) // CELLS_PER_NEIGHBOR)
    one_way = matrices.graph_of(neighbors[:, 1:count], 1.0, len(neighbors))
    mutual = one_way.multiply(one_way.T)
    return matrices.normalize_rows(csr_array(one_way + (MUTUAL_NEIGHBOR_WEIGHT - 1) * mutual))


def denoise(vectors: Array, neighbors: Array, steps: int) -> Array:
    """Draw unit vectors toward their neighbours' mean."""
    smooth, graph = vectors, smoothing_graph(neighbors)
    for _ in range(steps):
        smooth = KEPT_BY_DENOISING * vectors + (1 - KEPT_BY_DENOISING) * matrices.multiply(
            graph, smooth
        )
    return matrices.unit_rows(smooth)


def clean_vectors(
    atlases: tuple[Prepared, Prepared],
    coordinates: tuple[Array, Array],
    edges: Edges | None,
    parameters: Parameters,
) -> tuple[Array, Array]:
    """Unit vectors to match, from the joint coordinates and the last round's edges."""

    def clean(side: int) -> Array:
        own = coordinates[side]
        if parameters.center_on_aligned and edges is not None:
            # A type that the other species lacks must not shift the origin.
            own = own - np.average(own, 0, matrices.reduce_rows(np.add, edges[side]) + 1e-6)
        if parameters.equal_blocks:
            # With few homologs the translated block is short, and would count for little.
            blocks = np.hsplit(own, [atlases[0].loadings.shape[1]])
            own = np.hstack([matrices.unit_rows(block) for block in blocks])
        return denoise(matrices.unit_rows(own), atlases[side].neighbors, parameters.denoising_steps)

    return clean(0), clean(1)


def weigh_by_similarity(matches: tuple[Matches, Matches], power: int) -> Edges:
    """Two types without a counterpart can be each other's nearest, but they are not alike."""
    first, second = (
        matrices.scale_rows(one.mutual, likeness(one.similarity, power)) for one in matches
    )
    return first, second


def best_guesses(
    atlases: tuple[Prepared, Prepared], matches: tuple[Matches, Matches], parameters: Parameters
) -> Edges:
    """Give every cell edges. Their ends come from a vote of its neighbours' mutual and plain
    matches, but their total from mutual matches alone, so that a guess stays weak."""
    k = parameters.k

    def guess(atlas: Prepared, own: Matches) -> csr_array:
        alone = eye_array(len(atlas.neighbors), dtype=np.float32)
        voters = csr_array(OWN_VOTE * alone + (1 - OWN_VOTE) * smoothing_graph(atlas.neighbors))
        ends = heaviest_of_product(voters, csr_array(own.mutual / k + own.nearest), k)
        firmness = matrices.reduce_rows(np.add, own.mutual) / k
        alignment = MIN_ALIGNMENT + (1 - MIN_ALIGNMENT) * firmness
        alignment *= likeness(own.similarity, parameters.similarity_power)
        # Having a counterpart is a property of a region, and one cell's mutual matches are noisy.
        for _ in range(ALIGNMENT_SMOOTHING):
            alignment = voters @ alignment
        return with_totals(ends, k * alignment)

    return guess(atlases[0], matches[0]), guess(atlases[1], matches[1])
