"""The result's format: what scanpy makes of it, and how earlier ones open."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from conftest import DATA, MAPS
from sklearn.metrics import adjusted_rand_score

import cellkin as ck
from cellkin.io.store.result import open_result


def test_scanpys_tools_are_sound_on_a_result(joint):
    result = joint.copy()
    assert abs(result.obsp["connectivities"] - result.obsp["connectivities"].T).max() < 1e-6
    sc.tl.leiden(result, 0.5, flavor="igraph", n_iterations=2)
    assert adjusted_rand_score(result.obs["cell_type"], result.obs["leiden"]) > 0.6
    sc.tl.paga(result, "leiden")
    assert result.uns["paga"]["connectivities"].nnz
    sc.tl.diffmap(result)
    assert result.uns["diffmap_evals"].max() == pytest.approx(1, abs=1e-4)
    result.uns["iroot"] = np.flatnonzero(result.obs["cell_type"] == "beta")[0]
    sc.tl.dpt(result)
    times = result.obs.groupby("cell_type", observed=True)["dpt_pseudotime"].median()
    assert times["beta"] < times["delta"] < times["endothelial"]
    sc.tl.umap(result, maxiter=10)
    assert np.isfinite(result.obsm["X_umap"]).all()


def test_scanpys_neighbors_change_no_analysis(joint):
    result = joint.copy()
    sc.pp.neighbors(result, use="obsm.X_umap")
    for analysis in (ck.tl.matches, ck.tl.transfer_labels, ck.tl.paralog_substitutions):
        assert analysis(result).equals(analysis(joint))


def test_counts_can_be_had_back(demo, joint):
    mouse = joint[joint.obs["species"] == "mouse", joint.var["species"] == "mouse"]
    shares = np.exp2(mouse.X.toarray().astype(float)) - 1
    counts = shares / shares.sum(axis=1, keepdims=True) * mouse.obs[["cell_total"]].to_numpy()
    assert np.array_equal(counts.round(), demo["mouse"].X.toarray())


def test_options_and_sources_are_recorded(quick):
    joint = quick(table=MAPS, subset={"mouse": "batch:mouse1"})
    rows = pd.DataFrame(joint.uns["cellkin"]["options"]).set_index(["option", "species"])["value"]
    assert [rows[key] for key in [("homology", ""), ("subset", "mouse"), ("slot", "human")]] == [
        str(MAPS),
        "batch:mouse1",
        "X",
    ]


def test_format_1_is_migrated_whole_and_left_as_it_is():
    old = ad.read_h5ad(DATA / "result_v1.h5ad")
    new, directed = open_result(old), old.obsp["connectivities"]
    assert (new.obsp["stitched"] != directed).nnz == 0
    assert abs(new.obsp["connectivities"] - new.obsp["connectivities"].T).max() < 1e-6
    assert (new.obs.equals(old.obs), new.var.equals(old.var), new.X is old.X) == (True,) * 3
    assert (set(new.obsm), set(new.varp)) == (set(old.obsm), set(old.varp))
    assert (old.uns["cellkin"]["format_version"], "stitched" in old.obsp) == (1, False)
    beta = old.obs["cell_type"] == "beta"
    ends = [(beta & (old.obs["species"] == name)).to_numpy() for name in ("human", "mouse")]
    score = ck.tl.type_scores(old).query("type_a == type_b == 'beta'")["score_ab"].item()
    assert score == pytest.approx(directed[ends[0]][:, ends[1]].sum(axis=1).mean() / 20, abs=1e-5)


def test_format_1_whose_graph_scanpy_replaced_is_refused():
    sc.pp.neighbors(old := ad.read_h5ad(DATA / "result_v1.h5ad"), use="obsm.X_umap")
    with pytest.raises(ck.InputError, match=r"stitched graph .* is gone"):
        ck.tl.matches(old)


def test_saved_format_2_gives_a_report_and_takes_new_cells(demo, tmp_path):
    tables = ck.report.write(DATA / "result_v2.h5ad", tmp_path)
    matched = tables["matches"].query("n_matches > 0")
    assert len(matched) >= 6
    assert (matched["type"] == matched["best_match"]).all()
    alpha = demo["mouse"][demo["mouse"].obs["cell_type"] == "alpha"]
    new = ck.tl.project(DATA / "result_v2.h5ad", {"mouse": alpha})
    assert (new.obs["predicted"] == "alpha").mean() > 0.9
