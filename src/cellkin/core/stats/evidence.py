"""What the genes say about pairs of types, from one pooled profile for each.

A profile is a mean of shares, so neither a type's size nor the depth changes it, and baselines weigh
types evenly. Only sequence scores link the genes: the correlations were fitted to the matches.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas import landmarks, pooling
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Block, map_blocks
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.pair import gene_graph, marker_space

EVENING_STEPS = 5  # types are few and clean, and need fewer steps than landmarks
MAX_TYPES_EVENED = 2000  # the cost grows with their square; so many types are even enough
LEADING_GENES = 30  # about what a type has of genes that are clearly its own


@dataclass(frozen=True)
class GeneEvidence:
    """Types of one species by types of another."""

    cosine: Array  # of their marker scores, through the gene graph
    deviation: float  # of any cosine under shuffled homology
    shared_levels: tuple[Array, Array]  # how far each one's leading genes are on in the other

    @property
    def z_score(self) -> Array:
        return self.cosine / self.deviation


def type_profiles(blocks: Iterable[Block], averaging: csr_array, n_genes: int) -> Array:
    """Types by genes, from blocks of `log2(x + 1)` and the types by cells that average them."""
    by_cell, total = averaging.tocsc(), np.zeros((averaging.shape[0], n_genes), np.float32)

    def as_parts(span: slice, block: csr_array) -> tuple[Parts, Parts]:
        shares = matrices.normalize_rows(pooling.linear(block))
        return matrices.parts(by_cell[:, span].tocsr()), matrices.parts(shares)

    for pools, shares in map_blocks(as_parts, blocks):
        pooling.add_pools(pools, shares, 0, total)
    total *= pooling.TOTAL
    pooling.compress(total)
    return total


def compare(
    profiles: list[Array], gene_weights: list[Array], homology: csr_array, borrowed: list[float]
) -> GeneEvidence:
    """Compare every type of one species with every type of the other.

    `borrowed` is how far each takes its baseline from the other, as a sorted population must.
    """
    homology = gene_graph.between(homology, *(own.max(axis=0) > 0 for own in profiles))
    bridge = gene_graph.balanced(homology, marker_space.EDGE_POWER)
    linked = bridge.sum(axis=1) > 0, bridge.sum(axis=0) > 0
    orthologs = gene_graph.balanced(homology, marker_space.ORTHOLOG_POWER)
    translations = [matrices.normalize_rows(graph) for graph in (orthologs, orthologs.T.tocsr())]

    def mixed(values: list[Array]) -> list[Array]:
        return [
            (1 - share) * values[side] + share * (translations[side] @ values[1 - side])
            for side, share in enumerate(borrowed)
        ]

    baselines = mixed(
        [even_baseline(own, w) for own, w in zip(profiles, gene_weights, strict=True)]
    )
    gene_weights = mixed(gene_weights)
    scores = list(map(_marker_scores, profiles, baselines, gene_weights, linked, strict=True))
    among = csr_array(bridge[linked[0]][:, linked[1]])
    cosine = scores[0] @ matrices.multiply(among, scores[1].T)
    del scores
    deviation = np.sqrt(np.sum(among.data**2) / max(np.prod(among.shape), 1))
    forward, back = (
        _shared_levels(
            profiles[side], baselines[side], gene_weights[side], profiles[1 - side], graph
        )
        for side, graph in enumerate(translations)
    )
    return GeneEvidence(cosine, max(float(deviation), 1e-9), (forward, back.T))


def even_baseline(profiles: Array, gene_weights: Array) -> Array:
    """The mean profile, in which profiles that are alike share one vote."""
    weights = np.full(len(profiles), 1 / len(profiles))
    if len(profiles) <= MAX_TYPES_EVENED:
        weights = landmarks.even_weights(profiles * gene_weights**2, weights, EVENING_STEPS)
    return weights.astype(np.float32) @ profiles


def _marker_scores(profiles: Array, baseline: Array, gene_weights: Array, used: Array) -> Array:
    """Types by linked genes. One type at a time, as an atlas may have thousands."""
    scores = np.empty((len(profiles), np.count_nonzero(used)), np.float32)
    scale = np.sqrt(gene_weights[used])
    for row, profile in enumerate(profiles):
        rise = (profile - baseline)[used]
        own = np.maximum(rise, marker_space.SHORTFALL * rise) * scale
        own -= own.mean()  # so that products average 0 under shuffled homology
        scores[row] = own / max(np.linalg.norm(own), 1e-12)
    return scores


def _shared_levels(
    own: Array, baseline: Array, gene_weights: Array, other: Array, translation: csr_array
) -> Array:
    """The share of the level of each type's leading genes that their homologs reach in each other.

    A contrast cannot show this: among two types a side, any marker's homolog is up in one of them.
    """
    translated = matrices.multiply(translation, other.T)
    gene_weights = gene_weights * (np.diff(translation.indptr) > 0)
    count = min(LEADING_GENES, own.shape[1])
    shared = np.empty((len(own), len(other)), np.float32)
    for row, levels in enumerate(own):
        # Genes lead by their level and by their rise over the baseline alike.
        genes = np.argpartition((baseline - 2 * levels) * gene_weights, count - 1)[:count]
        reached = np.minimum(translated[genes], levels[genes, None])
        shared[row] = reached.sum(axis=0) / (levels[genes].sum() + 1e-6)
    return shared
