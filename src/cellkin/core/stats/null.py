"""How alike two groups of cells would be if the homology were shuffled.

A cell's *profile* is its direction among its own atlas's PCs. A *bridge* is the small matrix that
the gene graph makes between the two atlases' PCs, so `profile_a @ bridge @ profile_b` sums the
products of homologs' expression. Shuffling changes only the bridge, and any labels can come later.
"""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import map_ranges, map_threads, ranges
from cellkin.core.pair import gene_graph
from cellkin.core.stats.p_values import share_reaching

PCS = 50  # later ones are mostly noise, and each shuffle stores their square
SHUFFLES = 200  # pooled over all pairs of types, so p-values go far below 1 / 200
STRATA, MIN_STRATUM = 10, 50  # bins of expression, each with enough genes to shuffle
PAIRS_IN_POOL = 10_000  # bounds the memory, and p-values still reach 1e-6
TYPES_PER_BLOCK = 64


def profiles(atlas: PreparedAtlas) -> Array:
    """Each cell's profile."""
    vectors = matrices.unit_rows(atlas.pcs[:, :PCS])
    graph = atlas.landmarks.pooling
    return _padded(matrices.unit_rows(matrices.multiply(graph, matrices.multiply(graph, vectors))))


def _padded(columns: Array) -> Array:
    return np.pad(columns[:, :PCS], ((0, 0), (0, max(0, PCS - columns.shape[1]))))


def bridges(a: PreparedAtlas, b: PreparedAtlas, homology: csr_array, seed: int) -> Array:
    """The real bridge, then those of shuffles. Genes swap only with genes of like expression.

    The weights are the sequence scores: the learnt ones were fitted to the matches under test.
    """
    graph = gene_graph.between(homology, a.genes.scale > 0, b.genes.scale > 0)
    graph = gene_graph.balanced(graph, 2)
    linked = np.flatnonzero(np.diff(graph.indptr))
    linked = linked[np.argsort(a.genes.mean[linked], kind="stable")]
    own = _padded(a.loadings)[linked]
    carried = matrices.multiply(graph, _padded(b.loadings))[linked]
    n_strata = np.clip(len(linked) // MIN_STRATUM, 1, STRATA)
    strata = np.arange(len(linked)) * n_strata // max(len(linked), 1)

    def bridge(number: int) -> Array:
        noise = np.random.default_rng([seed, number]).random(len(linked))
        return (own[np.argsort(strata + noise)] if number else own).T @ carried

    return np.array(map_threads(bridge, range(SHUFFLES + 1)))


def _stride(n_pairs: int) -> int:
    return -(-n_pairs // PAIRS_IN_POOL)


def smallest_p_value(n_first: int, n_second: int) -> float:
    """What `compare` gives a pair that no shuffle reaches, for so many types of each species."""
    stride, blocks = _stride(n_first * n_second), ranges(n_first, TYPES_PER_BLOCK)
    return 1 / (1 + SHUFFLES * sum(-(-(b.stop - b.start) * n_second // stride) for b in blocks))


def compare(first: Array, second: Array, bridges: Array) -> tuple[Array, Array]:
    """The z-score and p-value of each pair of mean profiles.

    Each pair is standardised by its own shuffles, and ranked among the shuffles of all pairs.
    """
    z_scores = np.zeros((len(first), len(second)))
    stride = _stride(z_scores.size)
    carried = bridges @ second.T.astype(np.float32)

    def standardize(rows: slice) -> Array:
        products = first[rows].astype(np.float32) @ carried
        centre, spread = products[1:].mean(axis=0), products[1:].std(axis=0)
        products -= centre
        products *= matrices.reciprocal(spread)
        z_scores[rows] = products[0]
        return products[1:].reshape(len(bridges) - 1, -1)[:, ::stride].flatten()

    pool = map_ranges(standardize, len(first), TYPES_PER_BLOCK)
    return z_scores, share_reaching(np.sort(np.concatenate(pool)), z_scores)
