from dataclasses import replace
from itertools import product

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from conftest import DATA, DEMO
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import cellkin as ck
from cellkin.core.compute import blocks, matrices
from cellkin.core.stats.p_values import false_discovery_rates
from cellkin.core.triku import observed, selection
from cellkin.core.triku.distance import distances
from cellkin.core.triku.levels import Levels
from cellkin.core.triku.neighborhoods import Neighborhoods
from cellkin.core.triku.plain_graph import plain_graph
from cellkin.io.atlas.reading import AtlasOptions, read_atlas

MARKERS = ["KRT19", "COL1A1", "PRSS1", "PLVAP"]


@pytest.fixture(scope="module")
def with_graph(demo):
    atlas = demo["human"].copy()
    normalized = read_atlas(atlas, "atlas", AtlasOptions()).expression
    atlas.layers["log"] = blocks.take(normalized, np.arange(atlas.n_obs))
    atlas.obsp["distances"] = plain_graph(
        normalized, np.zeros(atlas.n_obs), np.random.default_rng(0)
    )
    return atlas


@pytest.fixture
def atlas(with_graph):
    return with_graph.copy()


@given(st.integers(0, 2**16).map(np.random.default_rng), st.booleans())
def test_distance_equals_enumeration(rng, equal_degrees):
    values = np.r_[rng.integers(1, 6, 7), 0, 0, rng.integers(0, 2)]
    lists = [
        rng.choice(np.delete(np.arange(10), n), 2 if equal_degrees else rng.integers(4), False)
        for n in range(10)
    ]
    graph = sparse.csr_array(np.array([np.isin(np.arange(10), own) for own in lists], np.float32))
    sums, chances, seen = [], [], []
    for cell in np.flatnonzero(values):
        seen.append(values[cell] + values[lists[cell]].sum())
        draws = [sum(draw) for draw in product(values[values > 0], *[values] * len(lists[cell]))]
        sums, chances = sums + draws, chances + [1 / len(draws)] * len(draws)
    deviation = np.sqrt(np.cov(sums, aweights=chances, ddof=0))
    expected = stats.wasserstein_distance(seen, sums, v_weights=chances) / deviation
    found = distances(sparse.csr_array(values[:, None].astype(np.float32)), Neighborhoods.of(graph))
    assert found.distances.item() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("k", [3, 300])
def test_neighbour_sums_equal_a_product_for_small_and_large_counts(k):
    rng = np.random.default_rng(k)
    tops = rng.choice([2, 200, 256, 330], 150)
    counts = rng.integers(1, tops + 1, (400, 150)) * (rng.random((400, 150)) < rng.random(150))
    graph = sparse.csr_array((rng.random((400, 400)) < 0.6 * k / 400) * (1 - np.eye(400)))
    own = Neighborhoods.of(graph, rng)
    genes = Levels.of(matrices.parts(sparse.csr_array(counts)), slice(0, 150), own.draws[-1])
    lengths = rng.integers(1, tops * k)
    tallies, starts = observed.tallies(genes, own, lengths)
    cell_at = np.argsort(own.seatings[0])
    for nodes, tally in zip(own.seatings, tallies, strict=True):
        assert np.array_equal(graph.sum(axis=1)[cell_at[nodes]], graph.sum(axis=1))
        seated = counts[np.argsort(cell_at[nodes])]
        for gene, column in enumerate((seated + graph @ seated).astype(int).T):
            sums, length = column[seated[:, gene] > 0], lengths[gene]
            expected = np.bincount(sums[sums < length], minlength=length + 1)
            expected[-1] = np.sum(sums[sums >= length] - length)
            assert np.array_equal(tally[starts[gene] : starts[gene + 1]], expected)


def test_one_extra_draw_reproduces_triku_2_2(demo):
    reference = np.load(DATA / "triku_reference.npz")
    counts = demo["human"][:, reference["genes"]].X
    graph = matrices.graph_of(reference["neighbors"].astype(np.int32), 1.0, counts.shape[0])
    own = Neighborhoods.of(graph)
    found = distances(sparse.csr_array(counts).sorted_indices(), replace(own, draws=own.draws + 1))
    assert np.abs(found.distances[0] - reference["distances"]).max() < 1e-4


@pytest.mark.parametrize("layer", [None, "log"])
def test_markers_are_selected_and_shuffled_cells_show_nothing(atlas, layer):
    ck.pp.triku(atlas, 800, layer=layer)
    assert atlas.var["highly_variable"].sum() == 800
    assert atlas.var.loc[MARKERS, "highly_variable"].all()
    assert atlas.var.loc[MARKERS, "triku_q_value"].max() < 0.01

    order = np.random.default_rng(5).permutation(atlas.n_obs)
    atlas.obsp["distances"] = atlas.obsp["distances"][order][:, order]
    ck.pp.triku(atlas, layer=layer)
    common = (atlas.X > 0).mean(axis=0).A1 > 0.5
    assert atlas.var["triku_distance_uncorrected"][common].median() < 0.13
    assert (atlas.var["triku_p_value"] < 0.05).mean() < 0.09


def with_stored_zeros(matrix):
    full = sparse.csr_matrix(matrix.toarray() + 1)
    full.data -= 1
    return full


@pytest.mark.parametrize(
    "form", [sparse.csc_matrix, with_stored_zeros, lambda x: x.toarray().astype(np.int64), "passes"]
)
def test_any_form_of_matrix_gives_the_same_and_is_left_alone(
    atlas, with_graph, form, monkeypatch, tmp_path
):
    ck.pp.triku(reference := with_graph.copy())
    if form == "passes":
        monkeypatch.setattr(blocks, "VALUES_PER_PASS", 100_000)
        atlas.write_h5ad(tmp_path / "atlas.h5ad")
        atlas = ad.read_h5ad(tmp_path / "atlas.h5ad", backed="r")
    else:
        atlas.X = form(atlas.X)
    before = type(atlas.X)
    ck.pp.triku(atlas)
    pd.testing.assert_frame_equal(atlas.var, reference.var)
    assert (type(atlas.X), list(atlas.uns), list(atlas.obsp)) == (
        before,
        ["hvg", "triku"],
        ["distances"],
    )


def test_builds_a_graph_and_feeds_scanpys_pca(demo):
    import scanpy as sc

    sc.pp.log1p(atlas := demo["human"].copy())
    ck.pp.triku(atlas)
    sc.pp.pca(atlas, 5)
    assert 50 < atlas.var["highly_variable"].sum() < 2000
    assert np.array_equal(atlas.varm["PCs"].any(axis=1), atlas.var["highly_variable"])
    assert not atlas.obsp


def test_a_gene_that_only_marks_a_batch_is_not_selected(atlas):
    atlas.obs["half"] = (
        atlas.obs["cell_type"].isin(["alpha", "beta", "ductal", "macrophage"]).to_numpy()
    )
    counts = atlas.X.toarray()
    counts[:, :20] = (
        np.random.default_rng(0).poisson(1, (atlas.n_obs, 20)) * atlas.obs[["half"]].to_numpy()
    )
    atlas.X = counts
    ck.pp.triku(atlas, 2500)
    assert atlas.var["highly_variable"][:20].all()
    ck.pp.triku(atlas, 2500, batch_key="half")
    assert not atlas.var["highly_variable"][:20].any()
    assert atlas.var.loc[MARKERS, "triku_q_value"].max() < 0.01


def test_knee_and_false_discovery_rates():
    assert selection.knee(np.r_[np.linspace(0, 0.1, 900), np.linspace(1, 9, 100)]) in range(
        100, 110
    )
    p_values = np.random.default_rng(0).random(50) ** 3
    assert false_discovery_rates(p_values) == pytest.approx(stats.false_discovery_control(p_values))


def test_bad_input_is_named(atlas):
    for options, message in [
        ({"layer": "logs"}, "No layer 'logs'.*'log'"),
        ({"neighbors_key": "other"}, "No graph 'other'"),
        ({"batch_key": "donor"}, "No column 'donor'"),
        ({"n_genes": 0}, "n_genes must be"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            ck.pp.triku(atlas, **options)
    atlas.obsp["distances"].resize(10, 10)
    with pytest.raises(ValueError, match="shape"):
        ck.pp.triku(atlas)
    with pytest.raises(ck.InputError, match="negative"):
        ck.pp.triku(ad.AnnData(atlas.X.toarray() - 1.0))


def test_figures_show_the_selection_and_both_distributions(atlas):
    ck.pp.triku(atlas, 300)
    assert len(ck.pl.triku_scores(atlas).axes[0].collections[1].get_offsets()) == 300
    table = ck.pp.triku_distributions(atlas, "KRT19")
    gap = (table["observed"] - table["expected"]).cumsum().abs().sum()
    deviation = np.sqrt(np.cov(table["sum"], aweights=table["expected"], ddof=0))
    assert gap / deviation == pytest.approx(
        atlas.var.loc["KRT19", "triku_distance_uncorrected"], rel=1e-5
    )
    assert len(ck.pl.triku_gene(atlas, "KRT19").axes[0].collections) == 2


def test_select_writes_a_ranked_table(cellkin, tmp_path):
    status, out, _ = cellkin(
        "select",
        DEMO / "human.h5ad",
        "-o",
        tmp_path / "genes.csv",
        "--n-genes",
        700,
        "--batch",
        "batch",
    )
    table = pd.read_csv(tmp_path / "genes.csv")
    assert (status, "Selected 700" in out) == (0, True)
    assert list(table.columns[:3]) == ["gene", "score", "selected"]
    assert table["score"][:700].is_monotonic_decreasing
    assert set(MARKERS) <= set(table["gene"][table["selected"]])


def test_select_reads_the_layer_that_is_named(cellkin, small, tmp_path):
    atlas = small["human"].copy()
    atlas.layers["few"] = sparse.csr_matrix(atlas.X.multiply(np.arange(atlas.n_vars) < 500))
    atlas.write_h5ad(tmp_path / "a.h5ad")
    assert (
        cellkin("select", tmp_path / "a.h5ad", "--layer", "few", "-o", tmp_path / "g.csv")[0] == 0
    )
    assert set(pd.read_csv(tmp_path / "g.csv").query("selected")["gene"]) < set(
        atlas.var_names[:500]
    )


def test_drops_in_for_scanpys_selection(atlas):
    import scanpy as sc

    table = ck.pp.triku(atlas, n_top_genes=300, inplace=False)
    assert (table["highly_variable"].sum(), "highly_variable" in atlas.var) == (300, False)
    ck.pp.triku(atlas, n_top_genes=300)
    shown = sc.pl.highly_variable_genes(atlas, show=False).collections[0].get_offsets()
    assert np.allclose(shown[:, 0], table["triku_mean"][table["highly_variable"]])
    ck.pp.triku(atlas, n_top_genes=300, subset=True)
    assert list(atlas.var_names) == list(table.index[table["highly_variable"]])


def test_raw_selects_among_the_genes_that_the_atlas_still_has(atlas):
    atlas.raw = atlas
    ck.pp.triku(some := atlas[:, ::3].copy(), 500, layer="raw")
    assert some.var["highly_variable"].sum() == 500


def test_a_graph_from_before_cells_were_dropped_is_not_used(atlas, caplog):
    atlas.uns["neighbors"] = {"params": {"n_neighbors": atlas.obsp["distances"][[0]].nnz + 1}}
    ck.pp.triku(atlas)
    assert "dropped" not in caplog.text
    stale, bare = atlas[::3].copy(), atlas[::3].copy()
    bare.obsp.clear()
    assert ck.pp.triku(stale, inplace=False).equals(ck.pp.triku(bare, inplace=False))
    assert "before cells were dropped" in caplog.text
