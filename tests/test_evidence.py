"""Verdicts that say how sure they are, and gene claims that could have been refuted."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from conftest import MAPS
from hypothesis import given
from scipy import sparse, stats
from test_kernels import by_row_sum, generators, random_sparse
from test_landmark_steps import compress

import cellkin as ck
from cellkin.core.compute import matrices
from cellkin.core.stats import detection, evidence
from cellkin.tl.types import chains

VERDICT = ["species", "type", "verdict", "best_match", "probability", "support", "reason"]


def by_type(joint, *labels):
    return ck.tl.matches(joint, *labels).set_index(["species", "type"])


@given(generators)
def test_type_profiles_are_compressed_mean_shares(rng):
    counts, averaging = (
        random_sparse(rng, 40, 25, 0.6),
        matrices.normalize_rows(random_sparse(rng, 5, 40)),
    )
    logs = matrices.with_values(counts, np.log2(1 + counts.data))
    found = evidence.type_profiles(
        [(s, logs[s]) for s in (slice(0, 15), slice(15, 40))], averaging, 25
    )
    assert np.allclose(
        found, compress(10_000 * averaging @ by_row_sum(counts.toarray())), atol=1e-3
    )


def test_z_scores_are_standard_under_shuffled_homology():
    rng = np.random.default_rng(0)
    profiles = [rng.gamma(0.5, 2, (30, 2000)).astype(np.float32) for _ in range(2)]
    graph = sparse.csr_array(
        (np.ones(3000, np.float32), rng.integers(2000, size=(2, 3000))), (2000, 2000)
    )
    found = evidence.compare(profiles, [rng.random(2000)] * 2, graph, [0, 0]).z_score
    assert (found.mean(), found.std()) == pytest.approx((0, 1), abs=0.12)


def test_a_gene_is_off_only_where_it_would_have_been_seen():
    levels = np.linspace(0, 4, 400)
    expected = detection.expected_shares(np.array([0.4, 3.2]), levels, levels / 4)
    assert expected == pytest.approx([0.1, 0.8], abs=0.01)
    assert list(detection.shown_off(np.zeros(2), expected, 30)) == [False, True]
    assert not detection.shown_off(np.zeros(2), expected, 4).any()
    assert not detection.shown_off(np.full(2, 0.3), expected, 3000).any()


def test_three_cells_are_uncertain_and_every_verdict_has_its_reason(joint):
    table = by_type(joint)
    row = table.loc["human", "epsilon"]
    assert (row["n_cells"], row["verdict"]) == (3, "uncertain")
    assert "cells" in row["reason"]
    assert table["reason"].str.endswith(".").all()
    assert (
        table.loc["human", "beta"]["probability"]
        > 0.8
        > 0.3
        > table.loc["human", "acinar"]["probability"]
    )
    assert table.loc["human", "beta"]["support"] == 1


def test_tables_and_figures_show_the_same_matches(joint):
    pairs = ck.tl.type_scores(joint).query("match")
    counted = by_type(joint)["n_matches"]
    assert (
        counted["human"][counted["human"] > 0].to_dict() == pairs["type_a"].value_counts().to_dict()
    )
    assert counted["mouse"].sum() == len(pairs)
    assert len(ck.pl.sankey(joint).axes[0].collections[0].get_paths()) == len(pairs)
    assert len(ck.pl.heatmap(joint).axes[0].collections[0].get_offsets()) == len(pairs)
    plt.close("all")


def test_verdicts_are_the_same_with_only_the_graph(demo, homology, joint):
    bare = ck.tl.align(demo, homology, graph_only=True)
    assert ck.tl.matches(bare, "cell_type")[VERDICT].equals(ck.tl.matches(joint)[VERDICT])


def test_a_third_of_the_cells_keeps_scores_and_verdicts(joint):
    whole, part = by_type(joint).query("n_cells >= 60"), by_type(joint[::3])
    assert (part["verdict"][whole.index] == whole["verdict"]).all()
    matched = whole.query("n_matches > 0")
    assert np.allclose(part["score"][matched.index], matched["score"], rtol=0.2)


def test_sorted_types_match_their_own_and_no_others(demo, homology):
    def only(species, *names):
        return demo[species][demo[species].obs["cell_type"].isin(names)]

    alone = ck.tl.align(demo | {"human": only("human", "beta")}, homology, graph_only=True)
    row = by_type(alone, "cell_type").loc["human", "beta"]
    assert (row["verdict"], row["best_match"]) == ("one match", "beta")
    disjoint = {
        "human": only("human", "ductal", "alpha"),
        "mouse": only("mouse", "beta", "endothelial"),
    }
    assert not by_type(ck.tl.align(disjoint, homology, graph_only=True), "cell_type")[
        "n_matches"
    ].any()


def test_a_partner_cut_to_three_cells_is_no_proof_of_no_counterpart(joint):
    obs = joint.obs
    partner = (obs["species"] == "mouse") & (obs["cell_type"] == "endothelial")
    cut = joint[~partner | (partner.cumsum() <= 3)].copy()
    row = ck.tl.matches(cut).query("species == 'human' and type == 'endothelial'").iloc[0]
    assert (row["verdict"], row["best_match"]) == ("uncertain", "endothelial")


def test_cells_of_atlases_that_share_no_type_have_no_counterpart(demo, homology):
    kept = {"human": ["alpha", "ductal"], "mouse": ["beta", "endothelial"]}
    atlases = {name: demo[name][demo[name].obs["cell_type"].isin(kept[name])] for name in kept}
    joint = ck.tl.align(atlases, homology, labels="cell_type", graph_only=True)
    assert not ck.tl.transfer_labels(joint)["has_counterpart"].any()


def test_support_resamples_batches_where_they_are_given(demo, homology):
    human = demo["human"].copy()
    mixed = human.obs["cell_type"].isin(["beta", "gamma"])
    human.obs["donor"] = np.where(human.obs["cell_type"] == "gamma", "one", "other")
    human.obs["cell_type"] = np.where(mixed, "mixed", human.obs["cell_type"].astype(str))
    joint = ck.tl.align(
        demo | {"human": human}, homology, batch={"human": "donor"}, graph_only=True
    )
    # A quarter of the draws of two donors hold only the one whose cells go elsewhere.
    support = by_type(joint, "cell_type").loc["human", "mixed"]["support"]
    assert min(abs(support - 0.75), abs(support - 0.25)) < 0.12


def test_a_weak_match_chains_no_families(joint, monkeypatch):
    scores = ck.tl.type_scores(joint)
    bridge = (scores["type_a"] == "beta") & (scores["type_b"] == "ductal")
    scores.loc[bridge, ["match", "score", "score_ab"]] = True, 0.05, 0.05
    monkeypatch.setattr(chains, "score_table", lambda _: scores)
    found = ck.tl.families(joint).set_index(["species", "type"])
    assert found["family"]["human", "beta"] == found["family"]["mouse", "beta"]
    assert found["family"]["human", "beta"] != found["family"]["mouse", "ductal"]
    ends = scores[["type_a", "type_b"]].eq("ductal")
    weights = scores["score_ab"] + scores["score_ba"]
    held = 2 * weights[ends.all(axis=1)].sum() / (weights * ends.sum(axis=1)).sum()
    assert found["cohesion"]["mouse", "ductal"] == pytest.approx(held)


def test_a_type_of_three_cells_has_its_marker(joint):
    delta = joint.obs.query("species == 'human' and cell_type == 'delta'").index
    few = joint[~joint.obs_names.isin(delta[3:])]
    assert "SST" in set(
        ck.tl.markers(few).query("species == 'human' and type == 'delta'")["gene"][:3]
    )


def test_gene_pairs_name_orthologs_and_contrast_sisters(joint):
    alpha = {"human": "alpha", "mouse": "alpha"}
    plain = ck.tl.gene_pairs(joint, types=alpha).set_index(["gene_a", "gene_b"])
    assert plain["orthologs"]["GCG", "Gcg"]
    assert not plain["orthologs"].all()
    assert (plain["score"] * plain["specificity"]).round(4).is_monotonic_decreasing
    sisters = dict.fromkeys(alpha, ("beta", "delta", "gamma"))
    narrow = ck.tl.gene_pairs(joint, types=alpha, against=sisters).set_index(["gene_a", "gene_b"])
    assert narrow.index[0] == ("GCG", "Gcg")
    assert narrow["score"].get(("SCG5", "Scg5"), 0) < plain["score"]["SCG5", "Scg5"] / 2


def test_divergent_genes_are_off_and_not_also_conserved(joint):
    found = ck.tl.divergent_genes(joint)
    assert found["share"].min() >= 0.3
    assert found["homolog_share"].max() <= 0.1
    pairs = ck.tl.gene_pairs(joint)
    assert found.merge(
        pairs, left_on=["type", "other_type", "gene"], right_on=["type_a", "type_b", "gene_a"]
    ).empty


def test_a_gene_that_the_proteome_lacks_is_not_divergent_or_without_homolog(demo, homology):
    def tables(mouse):
        table = homology[(homology["gene_a"] != "GCG") & (homology["gene_b"] != "Gcg")]
        decoy = homology[:1].assign(gene_a="GCG", gene_b="Krt19")
        return [
            ck.tl.align(demo | {"mouse": mouse}, one, labels="cell_type", graph_only=True)
            for one in (table, pd.concat([table, decoy]))
        ]

    lacking, misled = tables(demo["mouse"])
    assert "GCG" not in set(ck.tl.divergent_genes(misled)["gene"])
    assert "GCG" not in set(ck.tl.markers_without_homologs(lacking)["gene"])
    absent = tables(demo["mouse"][:, demo["mouse"].var_names != "Gcg"])[0]
    assert ck.tl.markers_without_homologs(absent).query("type == 'alpha'")["gene"].iloc[0] == "GCG"


@pytest.mark.parametrize("depth", [1, 0.25])
def test_two_halves_of_one_atlas_hardly_differ(demo, joint, homology, depth):
    best = homology.sort_values("bit_score").groupby("gene_a").tail(1)
    names = (
        best.sort_values("bit_score")
        .drop_duplicates("gene_b", keep="last")
        .set_index("gene_a")["gene_b"]
    )
    other = demo["human"][1::2, names.index].copy()
    other.var_names = names.to_numpy()
    other.X.data = (
        np.random.default_rng(0).binomial(other.X.data.astype(int), depth).astype(np.float32)
    )
    halves = ck.tl.align(
        {"human": demo["human"][::2], "mouse": other}, MAPS, labels="cell_type", graph_only=True
    )
    for claims in (ck.tl.divergent_genes, ck.tl.paralog_substitutions):
        assert len(claims(halves)) <= len(claims(joint)) / 10


def test_substitutions_are_tested_and_need_a_detected_ortholog(demo, homology, joint):
    row = ck.tl.paralog_substitutions(joint).iloc[0]
    n = joint.obs.groupby(["species", "cluster"], observed=True).ngroups / 2
    gap = np.arctanh(row["paralog_correlation"]) - np.arctanh(row["ortholog_correlation"])
    assert row["p_value"] == pytest.approx(stats.norm.sf(gap / np.sqrt(2 / (n - 3))), rel=1e-3)
    silent = demo[row["other_species"]].copy()
    silent.X = silent.X.multiply(silent.var_names != row["ortholog"]).tocsr()
    found = ck.tl.paralog_substitutions(
        ck.tl.align(demo | {row["other_species"]: silent}, homology, graph_only=True)
    )
    assert row["ortholog"] not in set(found["ortholog"])


def test_an_empty_table_says_why(joint, caplog):
    noisy = joint.copy()
    noisy.obs["random"] = np.random.default_rng(0).integers(0, 8, joint.n_obs)
    for analysis in (ck.tl.gene_pairs, ck.tl.divergent_genes, ck.tl.families):
        assert "no two types match" in analysis(noisy, "random").attrs["why_empty"]
    assert "There are no families" in caplog.text
