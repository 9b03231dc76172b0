"""Verdicts, p-values, label transfer and batches."""

import numpy as np
import pandas as pd
import pytest
from conftest import MAPS, graph_gap
from hypothesis import given
from hypothesis import strategies as st
from test_kernels import random_sparse

import cellkin as ck
from cellkin.core.compute.products import heaviest_of_product


def accuracy(joint):
    shared = joint.obs["cell_type"].isin(
        ["alpha", "beta", "delta", "gamma", "ductal", "endothelial"]
    )
    right = ck.tl.transfer_labels(joint, "cell_type")["predicted"] == joint.obs[
        "cell_type"
    ].to_numpy(object)
    return right[shared.to_numpy()].mean()


@given(st.integers(0, 2**16).map(np.random.default_rng), st.integers(1, 9))
def test_heaviest_of_product(rng, k):
    first, second = random_sparse(rng, 30, 20) / 6, random_sparse(rng, 20, 25) / 6
    found, whole = (heaviest_of_product(first, second, k).toarray(), (first @ second).toarray())
    assert np.allclose(np.sort(found)[:, -k:], np.sort(whole)[:, -k:], atol=1e-6)
    assert np.allclose(found[found > 0], whole[found > 0], atol=1e-6)


def test_verdicts(joint):
    table = ck.tl.matches(joint).set_index(["species", "type"])
    assert len(table) == len(joint.obs.groupby(["species", "cell_type"], observed=True))
    for name in ("alpha", "beta", "ductal", "endothelial"):
        assert list(table.loc["human", name][["verdict", "best_match"]]) == ["one match", name]
    assert table.loc["human", "acinar"]["verdict"] == "no counterpart"
    assert table.loc["human", "beta"]["n_cells"] == 90


def test_a_type_split_in_two_gives_several_matches(joint):
    split = joint.copy()
    halves = np.where(
        (split.obs["species"] == "mouse") & (np.arange(split.n_obs) % 2 == 0), "2", ""
    )
    split.obs["later"] = split.obs["cell_type"].astype(str) + halves
    row = ck.tl.matches(split, "later").query("species == 'human' and type == 'ductal'").iloc[0]
    assert (row["verdict"], {row["best_match"], row["runner_up"]}) == (
        "several",
        {"ductal", "ductal2"},
    )


def test_a_removed_types_partner_has_no_match(demo, homology):
    mouse = demo["mouse"][demo["mouse"].obs["cell_type"] != "endothelial"]
    joint = ck.tl.align(demo | {"mouse": mouse}, homology, labels="cell_type")
    verdicts = ck.tl.matches(joint).set_index(["species", "type"])["verdict"]
    assert verdicts["human", "endothelial"] in ("no counterpart", "uncertain")
    assert verdicts["human", "beta"] == "one match"
    share = (
        ck.tl.transfer_labels(joint)["has_counterpart"]
        .groupby(joint.obs["cell_type"].to_numpy())
        .mean()
    )
    assert share["endothelial"] < 0.2 < 0.9 < share["beta"]


def test_shuffled_homology_matches_nothing(demo, homology):
    genes = homology["gene_b"].unique()
    swap = dict(zip(genes, np.random.default_rng(0).permutation(genes), strict=True))
    joint = ck.tl.align(
        demo, homology.assign(gene_b=homology["gene_b"].map(swap)), labels="cell_type"
    )
    assert set(ck.tl.matches(joint)["verdict"]) == {"uncertain"}
    assert (ck.tl.type_scores(joint)["p_value"] < 0.05).mean() <= 0.07
    assert not ck.tl.transfer_labels(joint)["has_counterpart"].any()


def test_labels_do_not_shape_the_graph(quick, small, baseline):
    bare = {name: atlas.copy() for name, atlas in small.items()}
    for atlas in bare.values():
        atlas.obs = atlas.obs[[]]
    assert graph_gap(quick(bare), baseline) == graph_gap(quick(labels="cell_type"), baseline) == 0


def test_confident_labels_are_right(joint):
    cells = ck.tl.transfer_labels(joint)
    sure = cells["confidence"] > 0.9
    assert sure.mean() > 0.4
    assert (cells["predicted"] == joint.obs["cell_type"].to_numpy(object))[sure].mean() > 0.95
    assert accuracy(joint) > 0.93


def test_transfer_when_one_atlas_is_annotated(quick, small):
    mouse = small["mouse"].copy()
    mouse.obs = mouse.obs[[]]
    cells = ck.tl.transfer_labels(quick({"mouse": mouse}, labels="cell_type", graph_only=False))
    assert list(cells["cell"]) == list(mouse.obs_names)
    assert (cells["predicted"] == small["mouse"].obs["cell_type"].to_numpy(object)).mean() > 0.7


def test_numbers_are_averaged_and_cycles_wrap(joint):
    timed = joint.copy()
    ductal = (timed.obs["cell_type"] == "ductal").to_numpy()
    timed.obs["hour"] = np.where(ductal, np.where(np.arange(timed.n_obs) % 2, 23.5, 0.5), 6.5)
    line, cycle = (
        ck.tl.transfer_labels(timed, "hour", period=period)[ductal] for period in (None, 24)
    )
    assert 8 < line["predicted"].median() < 16
    assert line["spread"].median() == pytest.approx(11.5, abs=1)
    assert np.abs((cycle["predicted"] + 12) % 24 - 12).median() < 0.4
    assert cycle["spread"].median() == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ck.InputError, match="needs numbers"):
        ck.tl.transfer_labels(timed, "cell_type", period=24)


def test_malaria_pseudotime_follows_the_cycle(shared):
    atlases = {name: shared / f"malaria/{name}.h5ad" for name in ("berghei", "falciparum")}
    joint = ck.tl.align(atlases, shared / "hits", graph_only=True)
    cells = ck.tl.transfer_labels(joint, "clock_pseudotime", period=2 * np.pi)
    turn = pd.Series(np.exp(1j * (cells["predicted"] - joint.obs["clock_pseudotime"].to_numpy())))
    assert min(abs(group.mean()) for _, group in turn.groupby(cells["species"])) > 0.85


def test_batch_is_corrected_and_a_batch_that_is_the_type_is_kept(demo, homology, joint):
    rng, human = np.random.default_rng(0), demo["human"].copy()
    human.obs["kit"] = rng.random(human.n_obs) < 0.5
    human.X = rng.poisson(
        human.X.toarray()
        * np.where(human.obs[["kit"]], np.exp(rng.normal(0, 1.5, human.n_vars)), 1)
    )
    plain, corrected = (
        ck.tl.align(demo | {"human": human}, homology, batch=b, graph_only=True)
        for b in (None, {"human": "kit"})
    )
    assert corrected.obs["alignment"].mean() > plain.obs["alignment"].mean()
    assert accuracy(corrected) > accuracy(plain)
    assert (
        accuracy(ck.tl.align(demo, homology, batch="cell_type", graph_only=True))
        > accuracy(joint) - 0.01
    )


def test_embedding_gives_the_neighbours(quick, small):
    human = small["human"].copy()
    human.obsm["line"] = np.column_stack([np.arange(human.n_obs), np.zeros(human.n_obs)])
    within = quick({"human": human}, embedding={"human": "line"}).obsp["within_species"]
    assert np.abs(np.subtract(*within[: human.n_obs].nonzero())).max() < 20
    with pytest.raises(ck.InputError, match="No embedding 'lines'"):
        quick({"human": human}, embedding={"human": "lines"})


def test_reference_aligns_unequal_atlases_to_one_only(demo):
    first = demo["human"].obs["batch"] != "human4"
    atlases = {"most": demo["human"][first], "mouse": demo["mouse"], "few": demo["human"][~first]}
    joint = ck.tl.align(atlases, MAPS, reference="mouse", labels="cell_type")
    table = ck.tl.matches(joint).query("type == 'ductal'")
    assert {*zip(table["species"], table["other_species"], strict=True)} == {
        ("most", "mouse"),
        ("few", "mouse"),
        ("mouse", "most"),
        ("mouse", "few"),
    }
    assert set(table["best_match"]) == {"ductal"}
    assert not joint.obsm["alignment"][joint.obs["species"] == "most", 2].any()
