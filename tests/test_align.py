"""The mapping, on real cells."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import DATA, graph_gap
from sklearn.neighbors import NearestNeighbors

import cellkin as ck

COMMON = ["alpha", "beta", "delta", "gamma", "ductal", "endothelial", "macrophage"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_types_map_to_their_namesakes(demo, homology, preset):
    scores = ck.tl.type_scores(
        ck.tl.align(demo, homology, preset=preset, graph_only=True), "cell_type"
    )
    best = scores.loc[scores.groupby("type_a")["score"].idxmax()].set_index("type_a").loc[COMMON]
    assert list(best["type_b"]) == COMMON
    assert best["score"].min() > 0.5


def test_paper_preset_agrees_with_samap(demo, homology):
    joint = ck.tl.align(demo, homology, preset="paper", graph_only=True)
    reference = pd.read_csv(DATA / "samap_type_scores.csv")
    both = reference.merge(ck.tl.type_scores(joint, "cell_type"), on=["type_a", "type_b"])
    assert len(both) == len(reference)
    assert both["score_x"].corr(both["score_y"]) >= 0.97


def test_type_scores_are_mean_edge_weights_over_k(joint):
    human = (joint.obs["species"] == "human").to_numpy()
    beta, delta = ((joint.obs["cell_type"] == name).to_numpy() for name in ("beta", "delta"))
    graph = joint.obsp["stitched"].toarray()
    row = ck.tl.type_scores(joint).query("type_a == 'beta' and type_b == 'delta'").iloc[0]
    forward = graph[human & beta][:, ~human & delta].sum(axis=1).mean() / 20
    back = graph[~human & delta][:, human & beta].sum(axis=1).mean() / 20
    expected = [forward, back, max(forward, back)]
    assert list(row[["score_ab", "score_ba", "score"]]) == pytest.approx(expected, abs=1e-6)


def test_graph_is_bounded_and_has_no_loops(joint):
    graph = joint.obsp["stitched"]
    assert 0 < graph.data.min() <= graph.data.max() <= 1
    assert not graph.diagonal().any()
    human = (joint.obs["species"] == "human").to_numpy()
    across = np.asarray(graph[human][:, ~human].sum(axis=1)).ravel()
    assert joint.obs["alignment"][human].to_numpy() == pytest.approx(across / 20, abs=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_same_seed_gives_the_same_graph_on_any_threads(either, baseline, threads):
    assert graph_gap(either(threads=threads), baseline) == 0


def test_order_and_names_of_species_change_no_score(either, small, baseline):
    renamed = {"human": None, "mouse": None, "Mus musculus": small["mouse"], "sp_1": small["human"]}
    other = ck.tl.type_scores(either(renamed), "cell_type")
    scores = ck.tl.type_scores(baseline, "cell_type")
    both = scores.merge(other, left_on=["type_a", "type_b"], right_on=["type_b", "type_a"])
    assert len(both) == len(scores)
    assert np.array_equal(both["score_ab_x"], both["score_ba_y"])


def test_a_third_species_leaves_a_pair_alone(demo, homology, either, baseline):
    third = {"other": demo["human"][1::4].copy()}
    joint = either(third, {None: homology, "human:other": "same"})
    human, mouse = (np.flatnonzero(joint.obs["species"] == name) for name in ("human", "mouse"))
    gap = joint.obsp["stitched"][human][:, mouse] - baseline.obsp["stitched"][human][:, mouse]
    assert abs(gap).max() == 0
    scores = ck.tl.type_scores(joint, "cell_type").query("type_a == type_b == 'ductal'")
    assert len(scores) == 3
    assert scores["score"].min() > 0.5
    assert np.allclose(joint.obs["alignment"], joint.obsm["alignment"].sum(axis=1) / 2)


def test_inputs_are_not_changed(small, homology):
    given, table = {name: atlas.copy() for name, atlas in small.items()}, homology.copy()
    ck.tl.align(given, table, graph_only=True)
    assert table.equals(homology)
    for name, atlas in small.items():
        assert (given[name].X != atlas.X).nnz == 0
        assert given[name].obs.equals(atlas.obs)
        assert given[name].var.equals(atlas.var)


def test_x_holds_every_gene_log_normalised(demo, joint):
    counts = demo["mouse"].X.toarray().astype(float)
    totals = counts.sum(axis=1, keepdims=True)
    cells, genes = joint.obs["species"] == "mouse", joint.var["species"] == "mouse"
    assert np.allclose(
        joint[cells, genes].X.toarray(), np.log2(counts / totals * np.median(totals) + 1), atol=1e-4
    )
    assert joint[cells, ~genes].X.nnz == 0


def test_umap_keeps_types_together(joint):
    near = NearestNeighbors(n_neighbors=10).fit(joint.obsm["X_umap"]).kneighbors()[1]
    types, species = (joint.obs[name].to_numpy() for name in ("cell_type", "species"))
    assert (types[near] == types[:, None]).mean() > 0.8
    assert (species[near] != species[:, None]).mean() > 0.2


def test_saved_result_equals_the_one_in_memory_and_suits_r(quick, baseline, tmp_path):
    assert quick(out=tmp_path / "result.h5ad").isbacked
    saved = ad.read_h5ad(tmp_path / "result.h5ad")
    assert (saved.X != baseline.X).nnz == 0
    assert graph_gap(saved, baseline) == 0
    assert ck.tl.type_scores(saved).equals(ck.tl.type_scores(baseline))
    encodings = set()
    with h5py.File(tmp_path / "result.h5ad") as file:
        file.visititems(lambda _, item: encodings.add(item.attrs.get("encoding-type")))
    assert not {kind for kind in encodings if kind and kind.startswith("null")}


def test_sam_weighs_markers_and_links_like_cells(demo):
    ck.pp.sam(atlas := demo["human"].copy())
    weights = atlas.var["sam_weight"]
    assert weights[["KRT19", "COL1A1", "PRSS1", "PLVAP"]].min() > weights.quantile(0.8)
    graph = atlas.obsp["connectivities"]
    assert (graph != graph.T).nnz == 0
    cells, neighbors = atlas.obsp["distances"].nonzero()
    assert graph[cells, neighbors].all()
    assert len(cells) == 19 * atlas.n_obs
    types = atlas.obs["cell_type"].to_numpy()
    assert (types[cells] == types[neighbors]).mean() > 0.85
