"""Each kernel against the plain dense formula."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from cellkin.core.atlas import sam
from cellkin.core.atlas.neighborhoods import neighborhoods
from cellkin.core.atlas.placement import Placement
from cellkin.core.compute import matrices
from cellkin.core.compute.neighbors import averaging_graph, nearest, own_neighbors
from cellkin.core.compute.pca import principal_components
from cellkin.core.joint import stitching
from cellkin.core.joint.layout import beside_anchors
from cellkin.core.pair import batches, gene_graph, mutual, translation
from cellkin.core.pair.correlation import correlate
from cellkin.core.pair.model import PairModel
from cellkin.core.parameters import DEFAULT, PAPER
from cellkin.core.stats import null
from cellkin.core.stats.markers import TypeSums
from cellkin.io.atlas.reading import AtlasOptions, read_atlas

generators = st.integers(0, 2**16).map(np.random.default_rng)


def random_sparse(rng, rows, columns, density=0.3):
    values = rng.uniform(1.1, 6, (rows, columns)) * (rng.random((rows, columns)) < density)
    return sparse.csr_array(values.astype(np.float32))


def by_row_sum(dense):
    return dense / np.maximum(dense.sum(axis=1, keepdims=True), 1e-30)


def standardize(dense):
    return (dense - dense.mean(axis=0)) / np.where(dense.std(axis=0) > 0, dense.std(axis=0), 1)


@given(generators, st.integers(1, 700), st.integers(1, 40))
def test_multiply(rng, rows, width):
    matrix, dense = random_sparse(rng, rows, 23), rng.normal(size=(23, width))
    assert_allclose(matrices.multiply(matrix, dense), matrix @ dense, atol=1e-4)


@given(generators, st.integers(1, 2500), st.integers(1, 25))
def test_nearest(rng, n_references, k):
    queries, references = (matrices.unit_rows(rng.normal(size=(n, 6))) for n in (270, n_references))
    cosines, found = queries @ references.T, nearest(queries, references, k)
    assert_allclose(found.cosines, -np.sort(-cosines)[:, :k], atol=1e-6)
    assert_allclose(np.take_along_axis(cosines, found.cells, 1), found.cosines, atol=1e-6)


def test_identical_cells_are_each_their_own_first_neighbor():
    found = own_neighbors(np.ones((30, 3)), 5)
    assert_array_equal(found[:, 0], np.arange(30))
    assert all(len(set(row)) == 5 for row in found)


@given(generators, st.integers(6, 60))
def test_pca_finds_the_singular_vectors(rng, n_cells):
    dense = (rng.normal(size=(n_cells, 3)) * [30, 10, 3]) @ rng.normal(size=(3, 40))
    dense += 5 + rng.normal(0, 0.1, dense.shape)
    found = principal_components(sparse.csc_array(dense.astype(np.float32)), 2, rng, steps=3)
    left, lengths, _ = np.linalg.svd(dense - dense.mean(axis=0), full_matrices=False)
    assert_allclose(abs(found.scores), abs(left * lengths)[:, :2], atol=1e-3 * lengths[0])
    assert_allclose(found.loadings.T @ found.loadings, np.eye(2), atol=1e-4)


@given(generators)
def test_dispersion_weights(rng):
    values, neighbors = random_sparse(rng, 50, 130), own_neighbors(rng.normal(size=(50, 3)), 7)
    averages = values.toarray()[neighbors].mean(axis=1)
    dispersion = averages.var(axis=0) / np.sqrt((averages**2).mean(axis=0))
    cap = np.sort(dispersion)[-50:].mean()
    found = sam.dispersion_weights(values.tocsc(), averaging_graph(neighbors))
    assert_allclose(found, np.sqrt(np.minimum(dispersion, cap) / cap), atol=1e-4)


def test_filter_drops_low_values_and_ubiquitous_genes_and_clips():
    dense = np.zeros((400, 4), np.float32)
    dense[:, 0], dense[:100, 1], dense[0, 2], dense[:200, 3] = 3, 1, 5, 2
    genes = sam.filter_genes(sparse.csc_array(dense), PAPER)
    assert_array_equal(genes.scale > 0, [False, False, True, True])
    found = genes.standardized(np.array([2]), np.ones(4)).toarray() - genes.mean[2] * genes.scale[2]
    assert_allclose(found, np.clip(standardize(dense[:, [2]]), -10, 10), atol=1e-4)


def test_weak_edges_are_those_weak_for_both_genes():
    graph = sparse.csr_array(np.array([[100, 20, 10], [0, 90, 0]], np.float32))
    assert_array_equal(gene_graph.drop_weak_edges(graph).toarray(), [[100, 0, 10], [0, 90, 0]])


@given(generators)
def test_translation(rng):
    cells, graph = random_sparse(rng, 40, 25), random_sparse(rng, 25, 18, 0.12)
    genes = sam.filter_genes(cells.tocsc(), replace(PAPER, max_expressed_share=1))
    source = SimpleNamespace(cells=np.arange(40), genes=genes, weights=rng.random(25))
    target = SimpleNamespace(weights=rng.random(18), loadings=rng.normal(size=(18, 4)))
    weights = graph.toarray()
    relative = weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-9)
    sharp = (0.5 + 0.5 * np.tanh(10 * relative - 5)) * (weights > 0)
    translated = (standardize(cells.toarray()) * source.weights) @ by_row_sum(sharp.T).T
    expected = (standardize(translated) * target.weights) @ target.loadings
    found = cells @ translation.translated_projection(source, target, graph)
    assert_allclose(found - found.mean(axis=0), expected, atol=5e-3)


@given(generators, st.integers(1, 60), st.sampled_from([2, 3]))
def test_neighborhoods_are_two_hops_or_in_large_atlases_three(rng, size, hops):
    neighbors = own_neighbors(rng.normal(size=(60, 4)), 5)
    clusters = (np.arange(60) >= size).astype(int)
    found = neighborhoods(neighbors, clusters, {2: 19_999, 3: 20_000}[hops])
    for cell, row in enumerate(neighbors):
        reached = list(row)
        for _ in range(hops - 1):
            reached = list(dict.fromkeys([*reached, *neighbors[reached].ravel()]))
        assert list(found[[cell]].indices) == reached[: np.sum(clusters == clusters[cell])]


@given(generators, st.integers(2, 8))
def test_mutual_edges(rng, k):
    a, b = (matrices.unit_rows(rng.normal(size=(n, 3))) for n in (45, 60))
    reach = [neighborhoods(own_neighbors(v, 4), np.zeros(len(v), int)) for v in (a, b)]
    shares = mutual.edge_shares(nearest(a, b, k), 60), mutual.edge_shares(nearest(b, a, k), 45)
    outward, inward = (shares[0] @ reach[1].T).toarray(), (shares[1] @ reach[0].T).toarray().T
    weights = np.sqrt(outward * inward) * (outward >= 0.1) * (inward >= 0.1)
    found = mutual.mutual_edges(shares, reach, (a, b), k).toarray()
    assert_allclose(-np.sort(-found)[:, :k], -np.sort(-weights)[:, :k], atol=3e-4)
    assert_allclose(found[found > 0], weights[found > 0], atol=3e-4)


def test_ties_between_mutual_edges_go_to_the_higher_cosine():
    a, b = (matrices.unit_rows(np.random.default_rng(n).normal(size=(n, 3))) for n in (12, 15))
    everything = [sparse.csr_array(np.ones((n, n), np.float32)) for n in (12, 15)]
    shares = mutual.edge_shares(nearest(a, b, 3), 15), mutual.edge_shares(nearest(b, a, 3), 12)
    found = mutual.mutual_edges(shares, everything, (a, b), 3)
    assert_array_equal(found.indices.reshape(12, 3), nearest(a, b, 3).cells)


@given(generators)
def test_within_edges(rng):
    neighbors = own_neighbors(rng.normal(size=(30, 3)), 6)
    out, back = random_sparse(rng, 30, 20, 0.15) / 6, random_sparse(rng, 20, 30, 0.15) / 6
    mask = averaging_graph(neighbors).toarray() * (1 - np.eye(30)) > 0
    shared = by_row_sum(out.toarray()) @ by_row_sum(back.toarray()) * mask
    relative = shared / np.maximum(shared.max(axis=1, keepdims=True), 1e-30)
    expected = np.maximum(relative, 0.3) * mask * (1 - out.sum(axis=1) / 20)[:, None]
    assert_allclose(
        stitching.within_edges(neighbors, [(out, back)], 20).toarray(), expected, atol=1e-5
    )


@given(generators)
def test_correlation(rng):
    genes = random_sparse(rng, 30, 110), random_sparse(rng, 25, 105)
    within = [averaging_graph(own_neighbors(rng.normal(size=(n, 3)), 4)) for n in (30, 25)]
    across = random_sparse(rng, 30, 25, 0.1), random_sparse(rng, 25, 30, 0.1)
    pairs = random_sparse(rng, 110, 105, 0.03)
    first = np.vstack([within[0].toarray(), by_row_sum(across[1].toarray())]) @ genes[0]
    second = np.vstack([by_row_sum(across[0].toarray()), within[1].toarray()]) @ genes[1]
    covariance = np.cov(first.T, second.T)
    deviations = np.sqrt(np.diag(covariance))
    expected = (covariance / np.outer(deviations, deviations))[:110, 110:][pairs.nonzero()]
    found = correlate(pairs, tuple(g.tocsc() for g in genes), within, across)
    assert_allclose(found, expected, atol=1e-3)


def test_pointers_pass_two_billion_entries():
    assert matrices.even_pointers(11_000_000, 200)[-1] == 2_200_000_000


def test_shuffles_swap_only_genes_of_like_expression():
    # Both atlases' only PC is each gene's level, so any shuffle but a stratified one would undo it.
    levels = np.repeat(np.arange(10.0) - 4.5, 50)
    genes = SimpleNamespace(mean=levels + 5, scale=np.ones(500))
    noise = np.random.default_rng(0).normal(size=500)
    atlas = SimpleNamespace(genes=genes, loadings=np.column_stack([levels, noise]))
    found = null.bridges(atlas, atlas, sparse.eye_array(500, format="csr"), 0)
    assert_allclose(found[:, 0, 0], levels @ levels, rtol=1e-4)
    assert abs(found[1:, 1, 1]).max() < found[0, 1, 1] / 3


def test_sam_goes_on_until_its_weights_settle(demo):
    source = read_atlas(demo["mouse"], "mouse", AtlasOptions()).expression
    genes, rng = sam.read_genes(source, source.filled, DEFAULT)[1], np.random.default_rng(0)
    weights = sam.assemble(genes, DEFAULT, rng).weights
    scores = principal_components(
        genes.standardized(genes.best(weights, 3000), weights), 50, rng, steps=5
    ).scores
    again = sam.dispersion_weights(genes.values, averaging_graph(own_neighbors(scores, 20)))
    assert np.sqrt(np.mean((again - weights) ** 2)) < 0.01


def test_anchors_weigh_by_rank_and_a_sampled_cell_stands_for_itself():
    rng = np.random.default_rng(0)
    coordinates, sample = rng.normal(size=(60, 5)).astype(np.float32), np.arange(0, 60, 2)
    placed = Placement.by_coordinates(np.arange(60), sample, coordinates, True, 5, 0)
    units = matrices.unit_rows(coordinates - coordinates[sample].mean(axis=0))
    ranks = np.argsort(np.argsort(-units @ units[sample].T))
    expected = (ranks < 8) / (ranks + 2)
    expected[sample] = np.eye(30)
    assert_allclose(placed.anchors.toarray(), by_row_sum(expected), atol=1e-6)
    spots = rng.normal(size=(30, 2))
    assert_array_equal(beside_anchors(placed, spots, rng)[sample], spots)

    edges = random_sparse(rng, 30, 12, 0.5) / 6 * rng.random((30, 1))
    found = PairModel((sparse.csr_array(edges),) * 2, 12).edges_of(0, placed).toarray()
    directions = placed.anchors @ by_row_sum(edges.toarray())
    totals = placed.anchors @ edges.sum(axis=1)
    assert_allclose(found, np.minimum(by_row_sum(directions) * totals[:, None], 1), atol=1e-5)


def test_a_batch_of_one_type_is_left_alone_and_a_mixed_one_is_moved():
    rng, types = np.random.default_rng(0), np.arange(400) % 4
    other = (np.eye(4, 6)[types] + rng.normal(0, 0.02, (400, 6))).astype(np.float32)

    def moved(marked):
        own = matrices.unit_rows(other + 0.3 * np.outer(marked, np.eye(6)[5]))
        shifted = batches._shifted(own, marked.astype(int), other, types, 5)
        return np.linalg.norm(shifted - own, axis=1)[marked].mean()

    first_half = np.arange(400) < 200
    assert moved(first_half & (types == 0)) < 0.01 < 0.08 < moved(first_half)


def test_a_few_cells_that_agree_by_chance_are_no_marker():
    values = np.full((202, 300), 3.0) + np.random.default_rng(0).normal(0, 0.05, (202, 300))
    values[:, 0] = np.r_[3, 3, np.tile([0, 4.5], 100)]
    blocks = [(slice(0, 202), sparse.csr_array(values.astype(np.float32)))]
    found = TypeSums(blocks, (np.arange(202) >= 2).astype(int), 300).markers(0)
    assert (found.effect[0], found.enriched[0]) == (0.75, False)


@given(generators, st.integers(1, 1200))
def test_thinning_and_summing_a_sparse_matrix(rng, width):
    matrix = random_sparse(rng, 20, width)
    dense = matrix.toarray()
    assert_array_equal(
        matrices.keep_entries(matrix, matrix.data > 3).toarray(), dense * (dense > 3)
    )
    assert_allclose(matrices.row_moments(matrix), [dense.sum(axis=1), (dense**2).sum(axis=1)], 1e-5)
