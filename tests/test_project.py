"""Placing new cells in a finished result."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from conftest import DATA

import cellkin as ck
from cellkin.io.atlas import counts as io_counts

SHARED = ["alpha", "beta", "delta", "gamma", "ductal", "endothelial"]


def right(obs, predicted):
    truth = obs["cell_type"].to_numpy(object)
    return np.mean((np.asarray(predicted, object) == truth)[np.isin(truth, SHARED)])


@pytest.fixture(scope="module")
def held_out(demo):
    return demo["mouse"][1::2].copy()


@pytest.fixture(scope="module")
def reference(demo, homology):
    return ck.tl.align(demo | {"mouse": demo["mouse"][::2]}, homology, labels="cell_type")


@pytest.fixture(scope="module")
def projected(reference, held_out):
    return ck.tl.project(reference, {"mouse": held_out})


def test_held_out_cells_are_labelled_as_well_as_mapped_ones(reference, projected):
    mapped = ck.tl.transfer_labels(reference).query("species == 'mouse'")
    usual = right(reference.obs.query("species == 'mouse'"), mapped["predicted"])
    assert right(projected.obs, projected.obs["predicted"]) > usual - 0.03 > 0.85
    assert right(projected.obs, projected.obs["own_label"]) > 0.9
    assert list(projected.uns["cells"]) == list(mapped)
    for key in ("X_joint", "X_umap"):
        beta = [
            one.obsm[key][one.obs.eval("species == 'mouse' and cell_type == 'beta'")]
            for one in (reference, projected)
        ]
        gap = np.linalg.norm(np.median(beta[0], axis=0) - np.median(beta[1], axis=0))
        assert gap < np.linalg.norm(reference.obsm[key].std(axis=0)) / 3


def test_own_cells_keep_their_labels_and_nothing_is_changed(demo, joint):
    before = joint.copy()
    again = ck.tl.project(joint, demo).uns["cells"]
    assert (
        again["predicted"].astype(object) == ck.tl.transfer_labels(joint)["predicted"]
    ).mean() > 0.97
    assert joint.obs.equals(before.obs)
    assert (joint.obsp["stitched"] != before.obsp["stitched"]).nnz == 0
    assert (set(joint.uns), set(joint.obsm)) == (set(before.uns), set(before.obsm))


@pytest.mark.parametrize("rows", ["ductal", 1])
def test_one_type_or_one_cell_alone_gets_the_same_labels(reference, held_out, projected, rows):
    chosen = (held_out.obs["cell_type"] == rows).to_numpy() | (np.arange(held_out.n_obs) == rows)
    alone = ck.tl.project(reference, {"mouse": held_out[chosen]})
    assert list(alone.obs["predicted"]) == list(projected.obs["predicted"][chosen])


def test_a_type_that_the_reference_never_had_gets_low_confidence(demo, homology):
    new = (demo["human"].obs["cell_type"] == "endothelial").to_numpy()
    joint = ck.tl.align(demo | {"human": demo["human"][~new]}, homology, labels="cell_type")
    obs = ck.tl.project(joint, {"human": demo["human"]}).obs
    assert obs["confidence"][new].median() < 0.1 < 0.8 < obs["confidence"][~new].median()
    assert obs["has_counterpart"][new].mean() < 0.2


def test_genes_are_matched_by_name_and_the_missing_are_reported(reference, held_out, projected):
    some = held_out[
        :, np.random.default_rng(0).permutation(held_out.n_vars)[: held_out.n_vars * 3 // 4]
    ].copy()
    some.var_names = some.var_names + ".1"
    found = ck.tl.project(reference, {"mouse": some})
    assert found.uns["genes"]["missing_genes"].item() == pytest.approx(0.25, abs=0.01)
    assert (
        right(found.obs, found.obs["predicted"])
        > right(projected.obs, projected.obs["predicted"]) - 0.1
    )


def test_an_empty_cell_keeps_its_row(reference, held_out):
    some = held_out[:20].copy()
    some.X = some.X.multiply(np.arange(20)[:, None] > 0).tocsr()
    first = ck.tl.project(reference, {"mouse": some}).obs.iloc[0]
    assert (pd.isna(first["predicted"]), first["confidence"], first["alignment"]) == (True, 0, 0)


def test_command_reads_in_blocks_and_writes_what_the_api_returns(
    cellkin, reference, held_out, projected, tmp_path, monkeypatch
):
    monkeypatch.setattr(io_counts, "CELLS_PER_BLOCK", 50)
    monkeypatch.setattr(io_counts, "MAX_CACHED", 0)
    reference.copy().write_h5ad(result := tmp_path / "result.h5ad")
    held_out.copy().write_h5ad(tmp_path / "new.h5ad")
    before = result.read_bytes()
    status, out, _ = cellkin("project", result, f"mouse={tmp_path / 'new.h5ad'}", "-o", tmp_path)
    assert (status, "beta" in out, result.read_bytes() == before) == (0, True, True)
    assert list(pd.read_csv(tmp_path / "cells.csv")["predicted"]) == list(
        projected.obs["predicted"]
    )
    saved = ad.read_h5ad(tmp_path / "projected.h5ad")
    assert np.allclose(saved.obsm["X_joint"], projected.obsm["X_joint"], atol=1e-4)


def test_what_cannot_be_projected_is_named(reference, demo):
    for joint, atlases, message in [
        (DATA / "result_v1.h5ad", {"mouse": demo["mouse"]}, "Map again"),
        (reference, {"rat": demo["mouse"]}, "No species 'rat'"),
        (reference, {"mouse": demo["human"]}, "swapped"),
        (reference, demo["mouse"], "under their species' name"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            ck.tl.project(joint, atlases)
