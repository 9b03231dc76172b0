"""Batch correction, with the other species as the judge.

Centring each batch would erase a batch that is really a stage or a cell type. Here a batch moves
only by how its cells differ from their matches, so what the other species shares is kept.
"""

import numpy as np

from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import nearest
from cellkin.core.pair.mutual import MIN_COSINE, edge_shares

STEPS = 2  # the second uses the matches that the first has mended
SIMILARITY_POWER = 4  # cells without a counterpart get next to no say in their batch's shift
DIVERSITY_POWER = 6  # steep, so that a batch of two or three types is still all but left alone
PRIOR_CELLS = 20  # a batch of this many well-matched cells is moved half-way
DIVERSE = 0.8  # a batch whose matches vary less than this, against the atlas's, is moved less


def remove_shifts(
    atlases: tuple[PreparedAtlas, PreparedAtlas], vectors: tuple[Array, Array], k: int
) -> tuple[Array, Array]:
    """Correct the species that have batches."""
    a, b = atlases
    for _ in range(STEPS):
        vectors = (
            _shifted(vectors[0], a.batches, vectors[1], b.clusters, k),
            _shifted(vectors[1], b.batches, vectors[0], a.clusters, k),
        )
    return vectors


def _shifted(
    own: Array, batches: Array | None, other: Array, other_clusters: Array, k: int
) -> Array:
    if batches is None:
        return own
    lengths = np.linalg.norm(own, axis=1, keepdims=True)
    own, other = matrices.unit_rows(own), matrices.unit_rows(other)
    found = nearest(own, other, k)
    matched = matrices.multiply(edge_shares(found, len(other)), other)
    similarity = np.maximum(found.cosines.mean(axis=1), MIN_COSINE)
    weights = np.minimum(1, similarity / np.quantile(similarity, 0.75)) ** SIMILARITY_POWER

    def means(values: Array, groups: Array) -> Array:
        members = matrices.graph_of(groups[:, None], weights[:, None], groups.max() + 1)
        return (matrices.normalize_rows(members.T.tocsr()) @ values)[groups]

    # Only cells that match the same cluster are compared, so a batch's mix of types moves nothing.
    gaps = own - matched
    shifts = means(gaps - means(gaps, other_clusters[found.cells[:, 0]]), batches)
    # A batch of one type could be a type that the other species lacks, and must not be dragged.
    within, overall = (
        means(np.sum((matched - means(matched, groups)) ** 2, axis=1), groups)
        for groups in (batches, np.zeros_like(batches))
    )
    diversity = np.minimum(1, within * matrices.reciprocal(DIVERSE * overall)) ** DIVERSITY_POWER
    sizes = np.bincount(batches, weights)[batches]
    moved = own - (diversity * sizes / (sizes + PRIOR_CELLS))[:, None] * shifts
    return matrices.unit_rows(moved) * lengths
