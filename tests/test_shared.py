"""One space of cells and genes for all species, its programs, and what differs."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from conftest import MAPS
from hypothesis import given
from scipy import optimize
from sklearn.neighbors import NearestNeighbors
from test_kernels import generators

import cellkin as ck
from cellkin.core.joint.gene_groups import group_genes
from cellkin.core.stats import differences, programs

MAIN = ["alpha", "beta", "delta", "ductal", "endothelial"]


def neighbours(joint):
    """For each cell, the shares of its neighbours that are of its type, and of another species."""
    near = NearestNeighbors(n_neighbors=15).fit(joint.obsm["X_joint"]).kneighbors()[1]
    types, species = (joint.obs[name].to_numpy() for name in ("cell_type", "species"))
    shares = {"alike": types[near] == types[:, None], "foreign": species[near] != species[:, None]}
    return (
        pd.DataFrame({name: own.mean(axis=1) for name, own in shares.items()}).groupby(types).mean()
    )


def test_matching_cells_mix_and_a_type_without_counterpart_stays_apart(joint):
    found = neighbours(joint)
    assert joint.obsm["X_joint"].shape[1] <= 50
    assert found.loc[MAIN, "alike"].min() > 0.85
    assert found.loc[MAIN, "foreign"].min() > 0.3 > 0.05 > found.loc["acinar", "foreign"]
    sc.pp.neighbors(result := joint.copy(), use="obsm.X_joint")
    sc.tl.leiden(result, flavor="igraph", n_iterations=2)
    clusters = result.obs.groupby("leiden", observed=True).agg(
        {"cell_type": lambda t: t.mode()[0], "species": "nunique"}
    )
    assert set(clusters["cell_type"][clusters["species"] == 2]) >= set(MAIN)


def test_five_species_share_the_space_through_a_reference(demo):
    atlases = {f"h{n}": demo["human"][n::4] for n in range(4)} | {"mouse": demo["mouse"]}
    joint = ck.tl.align(atlases, MAPS, reference="mouse", graph_only=True)
    found = neighbours(joint[joint.obs["species"] != "mouse"])
    assert joint.obsm["X_joint"].shape[1] <= 50
    assert found.loc[["alpha", "beta", "ductal"]].min().min() > 0.6
    glucagon = ck.tl.programs(joint).query("weight > 0.5 and symbol in ('GCG', 'Gcg')")
    assert glucagon.groupby("program")["species"].nunique().max() == 5


def test_shared_expression_sums_each_groups_genes_and_suits_scanpy(demo, joint):
    shared = ck.tl.shared_expression(joint)
    members = shared.uns["members"]
    assert set(members["gene"][members["group"] == "INS"]) == {"INS", "Ins1", "Ins2"}
    counts = demo["mouse"].to_df()
    expected = np.log2(1 + 1e4 * counts[["Ins1", "Ins2"]].sum(axis=1) / counts.sum(axis=1))
    assert np.allclose(
        shared[shared.obs["species"] == "mouse", "INS"].X.toarray()[:, 0], expected, atol=1e-3
    )
    shared = shared[shared.obs["cell_type"].isin(MAIN)].copy()
    sc.tl.rank_genes_groups(shared, "cell_type", method="t-test")
    assert shared.uns["rank_genes_groups"]["names"]["alpha"][0] == "GCG"
    assert sc.pl.dotplot(shared, ["INS", "GCG"], ["cell_type", "species"], show=False)


def test_a_large_family_is_split_by_correlation():
    first, second = (one.ravel() for one in np.meshgrid(range(100), range(100, 200)))
    groups = group_genes(first, second, 1.0 * (first // 5 == (second - 100) // 5), 201, 2)
    assert list(groups) == [*np.repeat(range(20), 5), *np.repeat(range(20), 5), -1]


@given(generators)
def test_activities_solve_non_negative_least_squares(rng):
    genes = rng.random((4, 60)) * (rng.random((4, 60)) < 0.3)
    cells = rng.normal(size=(9, 4)) @ genes
    expected = [optimize.nnls(genes.T, cell)[0] for cell in cells]
    assert np.allclose(programs.solve(cells @ genes.T, genes @ genes.T), expected, atol=1e-3)


def test_programs_are_shared_where_the_types_are_and_repeat(joint):
    table = ck.tl.programs(result := joint.copy())
    genes = table.groupby("program")["symbol"].agg(set)
    for pair in ({"PLVAP", "Plvap"}, {"COL1A1", "Col1a1"}):
        assert any(pair <= own for own in genes)
    acinar = table.query("symbol == 'PRSS1'").nlargest(1, "weight").iloc[0]
    assert list(acinar[["found_in", "conservation", "type"]]) == ["human only", 0, "acinar"]
    activity = (
        result.obs.assign(a=result.obsm["X_programs"][:, acinar["program"] - 1])
        .groupby("cell_type", observed=True)["a"]
        .mean()
    )
    assert activity["acinar"] > 0.5 > 0.1 > activity["beta"]
    assert table.query("symbol == 'GCG'").nlargest(1, "weight")["conservation"].item() > 0.5
    assert table.equals(ck.tl.programs(joint.copy()))


def test_simulated_donors_give_uniform_p_values_and_show_a_types_own_change():
    rng = np.random.default_rng(0)
    levels, spread = np.exp(rng.normal(3, 1, 3000)), rng.gamma(8, 0.02, 3000)
    by_donor = np.exp(rng.normal(0, 0.2, (4, 3000)))
    by_donor[:2, :300] *= 3  # a difference that all types share
    fits = []
    for kind in range(6):
        means = (
            levels * by_donor * np.exp(rng.normal(0, spread, (4, 3000))) * rng.uniform(1, 4, (4, 1))
        )
        means[:2, 300:400] *= 4 if kind == 0 else 1
        counts = rng.poisson(means)
        fits.append(
            differences.fit(
                *(differences.Pseudobulk(np.array(own), counts[own]) for own in ([0, 1], [2, 3]))
            )
        )
    shared = differences.shared_difference(fits)
    found = differences.p_values(
        fits, differences.own_residuals(fits), [one.difference - shared for one in fits]
    )
    assert np.median(shared[:300]) - np.median(shared[400:]) == pytest.approx(np.log2(3), abs=0.15)
    assert np.mean(found[0][300:400] < 0.005) > 0.8
    assert 0.02 < np.mean(np.array(found[1:]) < 0.05) < 0.07


def test_donors_of_one_species_hardly_differ_and_a_planted_change_is_found(demo):
    human = demo["human"].copy()
    first, beta = (
        human.obs["batch"].isin(["human1", "human2"]).to_numpy(),
        (human.obs["cell_type"] == "beta").to_numpy(),
    )
    counts = human.X.toarray()
    planted = np.flatnonzero(counts[beta].mean(axis=0) > 3)[::8]
    counts[np.ix_(first & beta, planted)] *= 6
    human.X = counts
    joint = ck.tl.align(
        {"a": human[first], "b": human[~first]}, "same", labels="cell_type", graph_only=True
    )
    table = ck.tl.species_differences(joint, sample="batch").dropna()
    changed = table["group"].isin(human.var_names[planted]) & (table["type_a"] == "beta")
    assert table["specific_difference"][changed].median() == pytest.approx(np.log2(6), abs=0.4)
    assert (table["q_value"][changed] < 0.05).mean() > 0.7
    assert (table["p_value"][~changed] < 0.05).mean() < 0.07
    assert (table["q_value"][~changed] < 0.05).mean() < 0.005


def test_without_donors_there_are_effects_and_no_p_values(joint):
    table = ck.tl.species_differences(joint)
    assert not table.filter(like="_value").shape[1]
    assert np.allclose(
        table["level_a"] - table["level_b"],
        table["shared_difference"] + table["specific_difference"],
        atol=1e-4,
    )
    beta = table.query("type_a == type_b == 'beta'").set_index("group")["difference"]
    assert beta["G6PC2"] < -1 < 1 < beta["RBP4"]
    with pytest.raises(ck.InputError, match="No match has three donors"):
        ck.tl.species_differences(joint, sample="species")


def test_map_writes_programs_differences_and_activities(cellkin, small_files, tmp_path):
    options = "--homology", MAPS, "--labels", "cell_type", "--sample", "batch"
    assert cellkin("map", *small_files, *options, "-o", tmp_path)[0] == 0
    assert pd.read_csv(tmp_path / "species_differences.csv")["q_value"].min() < 0.05
    n_programs = pd.read_csv(tmp_path / "programs.csv")["program"].max()
    assert ad.read_h5ad(tmp_path / "result.h5ad").obsm["X_programs"].shape[1] == n_programs
