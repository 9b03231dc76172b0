"""Each step of the default's round against a plain formula."""

from dataclasses import replace
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy import sparse
from test_kernels import by_row_sum, generators, random_sparse

from cellkin.core.atlas import landmarks, pooling
from cellkin.core.atlas.prepare import Hints, prepare
from cellkin.core.compute import matrices
from cellkin.core.compute.neighbors import own_neighbors
from cellkin.core.pair import gene_graph, loop, marker_space, transport
from cellkin.core.parameters import DEFAULT
from cellkin.io.atlas.reading import AtlasOptions, read_atlas


def compress(shares):
    return ((1 + shares) ** (1 / 8) - 1) * 8 / np.log(2)


def marker_scores(profiles, baseline, scale):
    rises = profiles - baseline
    scores = np.where(rises > 0, rises, 0.4 * rises) * scale
    return scores / np.linalg.norm(scores, axis=1, keepdims=True) ** 0.7


@pytest.fixture(scope="module")
def pair(small, homology):
    """Two prepared atlases with few enough landmarks for the axes to be exact, and their genes."""
    parameters = replace(DEFAULT, landmarks=40)
    sources = [read_atlas(atlas, name, AtlasOptions()).expression for name, atlas in small.items()]
    a, b = (prepare(one, one.filled, parameters, 0, Hints())[0] for one in sources)
    ends = [
        atlas.var_names.get_indexer(homology[column]).astype(np.int32)
        for atlas, column in zip(small.values(), ("gene_a", "gene_b"), strict=True)
    ]
    shape = len(a.weights), len(b.weights)
    graph = sparse.csr_array((homology["bit_score"].to_numpy(np.float32), ends), shape)
    return a, b, gene_graph.between(graph, a.genes.scale > 0, b.genes.scale > 0)


@given(generators)
def test_pools_favour_mutual_neighbours_of_the_same_cluster(rng):
    neighbors, clusters = own_neighbors(rng.normal(size=(90, 3)), 20), rng.integers(3, size=90)
    near = np.zeros((90, 90))
    np.put_along_axis(near, neighbors[:, :6], 1, axis=1)
    expected = near * np.where(near.T, 6, 1) * np.where(clusters[:, None] == clusters, 1, 0.7)
    assert_allclose(
        pooling.pooling_graph(neighbors, clusters).toarray(), by_row_sum(expected), 1e-5
    )


@given(generators)
def test_profiles_pool_shares_before_compressing_whatever_the_depth(rng):
    counts, genes = random_sparse(rng, 70, 30, 0.5).toarray(), np.array([3, 7, 8, 20])
    pools = matrices.normalize_rows(random_sparse(rng, 130, 70))
    logs = sparse.csc_array(np.log2(1 + counts * rng.uniform(1, 90, (70, 1))).astype(np.float32))
    expected = compress(pools @ (10_000 * by_row_sum(counts))[:, genes])
    assert_allclose(pooling.profiles(pools, pooling.shares(logs, genes)), expected, atol=1e-3)


def test_only_rows_whose_differences_are_noise_are_pooled():
    rng = np.random.default_rng(0)

    def strength(n_types):
        means = np.exp(rng.normal(1, 1.5, (n_types, 400)))
        counts = rng.poisson(means[np.arange(240) % n_types]).astype(np.float32)
        logs = np.log1p(counts)
        graph = pooling.pooling_graph(own_neighbors(logs - logs.mean(0), 20), np.zeros(240, int))
        found = pooling.repeatability(graph, sparse.csr_array(counts), np.arange(240), np.ones(400))
        return pooling.strength(found)

    assert (strength(4), strength(80)) == (1, 0)


@given(generators)
def test_types_get_even_weights_however_many_cells_they_have(rng):
    types = np.repeat(range(4), [200, 40, 8, 3])
    profiles = np.eye(4, 50)[types] * 5 + rng.normal(0, 0.05, (len(types), 50))
    weights = landmarks.even_weights(profiles, np.full(len(types), 1 / len(types)), 25)
    assert_allclose(np.bincount(types, weights), 0.25, atol=0.02)


@given(generators)
def test_balanced_gene_graph(rng):
    dense = random_sparse(rng, 20, 15, 0.2).toarray()
    best = np.maximum(dense.max(axis=1, keepdims=True), dense.max(axis=0))
    sharp = (dense / np.maximum(best, 1e-9)) ** 2
    expected = sharp / np.sqrt(np.outer(sharp.sum(axis=1), sharp.sum(axis=0)) + 1e-30)
    assert_allclose(gene_graph.balanced(sparse.csr_array(dense), 2).toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("learnt", [False, True])
def test_marker_vectors_multiply_to_the_similarity_through_the_genes(pair, learnt):
    a, b, graph = pair
    space, rng = marker_space.MarkerSpace(a, b, graph, (0, 0)), np.random.default_rng(0)
    centres = [rng.dirichlet(np.ones(len(one.landmarks.cells))) for one in (a, b)]
    correlation = rng.uniform(-0.3, 1, graph.nnz) if learnt else None
    weights, scales = graph, [a.weights**0.5, b.weights**0.5]
    if learnt:
        positive = matrices.with_values(graph, correlation.clip(0))
        weights = positive * matrices.with_values(graph, gene_graph.relative_weights(graph) ** 0.5)
        scales = [s * positive.toarray().max(axis=1 - i) ** 0.5 for i, s in enumerate(scales)]
    scores = []
    for side, atlas in enumerate((a, b)):
        shares = 10_000 * by_row_sum(np.exp2(atlas.expression.toarray()) - 1)
        profiles = compress(atlas.landmarks.pooling @ shares)[atlas.landmarks.cells]
        has_homolog = graph.sum(axis=1 - side) > 0
        scores.append(marker_scores(profiles, centres[side] @ profiles, scales[side] * has_homolog))
    expected = scores[0] @ gene_graph.balanced(weights, 2) @ scores[1].T
    expected *= 0.6 / np.quantile([*expected.max(axis=0), *expected.max(axis=1)], 0.75)

    first, second = space.vectors(centres, correlation, all_cells=False)
    assert_allclose(first @ second.T, expected, atol=5e-3)
    first, second = space.vectors(centres, correlation, all_cells=True)
    assert_allclose(first[a.landmarks.cells] @ second[b.landmarks.cells].T, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("contrasts", "shares"), [((3, 3.5), (0, 0)), ((1, 3), (1, 0)), ((4, 2.7), (0, 0.5))]
)
def test_the_atlas_with_less_contrast_borrows(contrasts, shares):
    atlases = [SimpleNamespace(landmarks=SimpleNamespace(contrast=one)) for one in contrasts]
    assert marker_space.borrowed_shares(*atlases) == pytest.approx(shares)


def points(rng, size):
    vectors = 0.8 * matrices.unit_rows(rng.normal(size=(size, 4)))
    weights = rng.dirichlet(np.ones(size))
    return transport.Points(vectors, np.arange(size), weights, pooling.identity(size))


@given(generators)
def test_prices_solve_unbalanced_transport(rng):
    a, b = points(rng, 30), points(rng, 20)
    kernel = np.exp((a.vectors @ b.vectors.T).astype(float) / 0.06)
    u, v = np.ones(30), np.ones(20)
    for _ in range(200):
        u = (kernel @ (v * b.weights)) ** -0.6
        v = (kernel.T @ (u * a.weights)) ** -0.6
    found = np.concatenate(transport.prices(a, b, 0.6))
    assert_allclose(found, -0.06 * np.log([*u, *v]), atol=3e-3)


@given(generators)
def test_edges_go_to_the_most_similar_after_prices(rng):
    a, b = points(rng, 30), points(rng, 40)
    similarity, costs = a.vectors @ b.vectors.T, transport.prices(a, b, 0.6)
    gains = similarity - costs[1]
    shares = by_row_sum(np.exp(gains / 0.03) * (gains >= np.sort(gains)[:, [-5]]))
    best = similarity[range(30), gains.argmax(axis=1)]
    best_back = similarity.T[range(40), (similarity.T - costs[0]).argmax(axis=1)]
    alike = np.clip(best / np.quantile([*best, *best_back], 0.75), 0, 1)
    mutual = np.clip(best / (shares @ best_back), 0, 1)
    expected = np.minimum(5 * shares * (alike * mutual)[:, None] ** 4, 1)
    assert_allclose(transport.match_points(a, b, 0.6, 5)[0].toarray(), expected, atol=1e-3)


def test_reweighing_correlates_and_centres_through_the_matches(pair):
    steps = loop.LandmarkSteps(*pair, DEFAULT)
    steps.reweigh(edges := steps.match(all_cells=False))
    out, back = (by_row_sum(one.toarray()) for one in edges)
    weights = np.concatenate(
        [one.landmarks.weights * e.sum(axis=1) ** 0.5 for one, e in zip(pair, edges, strict=False)]
    )
    own, other = steps.space.profiles
    both = np.vstack([own, back @ own]), np.vstack([out @ other, other])
    means = [np.average(one, 0, weights) for one in both]
    assert_allclose(steps.centres[0] @ own, means[0], atol=1e-3)
    assert_allclose(steps.centres[1] @ other, means[1], atol=1e-3)
    first, second = (
        matrices.unit_rows(((one - mean) * weights[:, None] ** 0.5).T)[genes]
        for one, mean, genes in zip(both, means, steps.space.graph.nonzero(), strict=True)
    )
    assert_allclose(steps.correlation, np.sum(first * second, axis=1), atol=5e-3)


def test_neighbours_vote_twice_on_each_others_edges():
    rng = np.random.default_rng(0)
    a, b = points(rng, 30), points(rng, 40)
    pooled = replace(a, pooling=matrices.normalize_rows(random_sparse(rng, 30, 30)))
    gains = pooled.pooling @ a.vectors @ b.vectors.T - transport.prices(a, b, 0.6)[1]
    expected = pooled.pooling @ (pooled.pooling @ by_row_sum(np.exp(gains.astype(float) / 0.03)))
    found = transport.match_points(pooled, b, 0.6, 40)[0].toarray()
    unclipped = found.max(axis=1) < 1
    assert unclipped.sum() > 5
    assert_allclose(by_row_sum(found)[unclipped], expected[unclipped], atol=1e-3)


def test_an_atlas_of_cluster_means_is_not_pooled():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(1, 1.5, (80, 400)))[np.arange(240) % 80])
    source = read_atlas(ad.AnnData(counts.astype(np.float32)), "atlas", AtlasOptions()).expression
    found = prepare(source, source.filled, DEFAULT, 0, Hints())[0].landmarks
    assert_allclose(found.pooling.toarray(), np.eye(240))
