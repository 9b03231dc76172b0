"""From the graph to genes."""

import numpy as np
import pandas as pd
import pytest
from conftest import MAPS
from scipy import sparse, stats

import cellkin as ck
from cellkin.tl.genes import enrichment

HORMONES = {
    "beta": ("INS", "Ins2"),
    "alpha": ("GCG", "Gcg"),
    "delta": ("SST", "Sst"),
    "gamma": ("PPY", "Ppy"),
}


def values_of(joint, species, gene):
    return joint[joint.obs["species"] == species, f"{species}:{gene}"].X.toarray().ravel()


@pytest.fixture(scope="module")
def three(demo):
    halves = {"first": demo["human"][::2], "mouse": demo["mouse"], "second": demo["human"][1::2]}
    return ck.tl.align(halves, {None: MAPS, ("first", "second"): "same"}, labels="cell_type")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_hormones_lead_the_gene_pairs_of_their_types(demo, homology, preset):
    pairs = ck.tl.gene_pairs(
        ck.tl.align(demo, homology, preset=preset, graph_only=True), "cell_type"
    )
    for name, genes in HORMONES.items():
        first = pairs[(pairs["type_a"] == name) & (pairs["type_b"] == name)].head(10)
        assert genes in set(zip(first["gene_a"], first["gene_b"], strict=True))


def test_marker_figures_are_those_of_the_cells(joint):
    row = (
        ck.tl.markers(joint)
        .query("species == 'mouse' and type == 'ductal' and gene == 'Krt19'")
        .iloc[0]
    )
    values = values_of(joint, "mouse", "Krt19")
    inside = (joint.obs.query("species == 'mouse'")["cell_type"] == "ductal").to_numpy()
    expected = [
        values[inside].mean() - values[~inside].mean(),
        values[inside].mean(),
        (values[inside] > 0).mean(),
    ]
    assert list(row[["effect", "mean", "share"]]) == pytest.approx(expected, rel=1e-5)
    assert (
        stats.ttest_ind(values[inside], values[~inside], equal_var=False).pvalue / 10
        < row["q_value"]
        < 1e-10
    )


def test_random_labels_have_no_markers(joint):
    noisy = joint.copy()
    noisy.obs["random"] = np.random.default_rng(0).integers(0, 8, joint.n_obs)
    assert len(ck.tl.markers(noisy, "random")) < 5


def test_matches_count_their_gene_pairs(joint):
    row = ck.tl.matches(joint).query("species == 'mouse' and type == 'beta'").iloc[0]
    assert (
        row["n_gene_pairs"]
        == len(ck.tl.gene_pairs(joint, types={"mouse": "beta", "human": "beta"}))
        > 10
    )


def test_analyses_follow_a_result_that_was_reordered_and_cut(joint):
    order = np.random.default_rng(0).permutation(joint.n_obs)
    moved = ck.tl.gene_pairs(
        joint[order].copy()[:, np.arange(joint.n_vars)[::-1]].copy()
    ).sort_values(["type_a", "type_b", "gene_a", "gene_b"], ignore_index=True)
    pd.testing.assert_frame_equal(
        moved,
        ck.tl.gene_pairs(joint).sort_values(
            ["type_a", "type_b", "gene_a", "gene_b"], ignore_index=True
        ),
        rtol=1e-3,
    )
    assert "acinar" not in set(ck.tl.matches(joint[joint.obs["cell_type"] != "acinar"])["type"])


def test_a_silenced_homolog_makes_a_divergent_gene(demo, homology, joint):
    mouse = demo["mouse"].copy()
    mouse.X = mouse.X.multiply(mouse.var_names != "Ttr").tocsr()
    query = "type == other_type == 'alpha' and gene == 'TTR'"
    silenced = ck.tl.align(demo | {"mouse": mouse}, homology, labels="cell_type", graph_only=True)
    assert ck.tl.divergent_genes(silenced).query(query)["homolog"].item() == "Ttr"
    assert ck.tl.divergent_genes(joint).query(query).empty


@pytest.mark.parametrize("given", [False, True])
def test_swapped_paralogs_are_found_and_co_orthologs_are_not(demo, homology, joint, given):
    mouse = demo["mouse"].copy()
    mouse.var_names = [
        {"Krt19": "Vim", "Vim": "Krt19", "Flt1": "Pdgfrb", "Pdgfrb": "Flt1"}.get(n, n)
        for n in mouse.var_names
    ]
    table = (
        homology[homology["gene_a"].str.upper() == homology["gene_b"].str.upper()]
        if given
        else None
    )
    found = ck.tl.paralog_substitutions(
        ck.tl.align(demo | {"mouse": mouse}, homology, graph_only=True), table
    )
    assert ["FLT1", "Flt1"] in found.head(10)[["gene", "ortholog"]].to_numpy().tolist()
    assert found.set_index("gene")["provisional"]["FLT1"] == (not given)
    assert not {"FLT1", "INS", "Ins1", "Ins2"} & set(
        ck.tl.paralog_substitutions(joint, table)["gene"]
    )


def test_ortholog_outside_the_gene_graph_gets_its_correlation(joint):
    table = pd.DataFrame(
        {
            "species_a": "human",
            "gene_a": ["GCG", "SST"],
            "species_b": "mouse",
            "gene_b": ["Krt19", "Sst"],
        }
    )
    both = pd.concat([table, table.assign(gene_a=["KRT19", "INS"], gene_b=["Gcg", "Ins2"])])
    row = ck.tl.paralog_substitutions(joint, both).query("gene == 'GCG'").iloc[0]
    assert (row["ortholog"], row["paralog"]) == ("Krt19", "Gcg")
    assert -0.6 < row["ortholog_correlation"] < -0.1


def test_families_and_triangles(three):
    families = ck.tl.families(three).set_index(["species", "type"])
    assert families["family"].xs("ductal", level="type").nunique() == 1
    assert families.loc["mouse", "ductal"]["n_species"] == 3
    assert families.loc["mouse", "ductal"]["family"] != families.loc["mouse", "beta"]["family"]
    assert len(ck.tl.type_triangles(three).query("type_a == type_b == type_c == 'alpha'")) == 1
    assert (
        len(
            ck.tl.gene_triangles(three).query(
                "type_a == type_b == type_c == 'alpha' and gene_a == gene_c == 'GCG' and gene_b == 'Gcg'"
            )
        )
        == 1
    )


def test_enrichment_uses_the_genes_that_could_be_found(joint, tmp_path):
    collagens = [
        gene for gene in joint.var.query("species == 'human'")["gene"] if gene.startswith("COL")
    ]
    (tmp_path / "sets.gmt").write_text(
        "collagen\t\t"
        + "\t".join([*collagens, "ABSENT"])
        + "\r\nhormones\tna\tINS\tGCG\tSST\tPPY\n"
    )
    (tmp_path / "sets.emapper").write_text(
        "#query\tGOs\tCOG_category\n" + "".join(f"{gene}\tGO:0005581\tW\n" for gene in collagens)
    )
    row = ck.tl.enrichment(joint, tmp_path / "sets.gmt").iloc[0]
    assert (row["gene_set"], row["species"], "stellate" in row["type"]) == (
        "collagen",
        "human",
        True,
    )
    assert row["n_in_set"] <= len(collagens)
    assert row["n_background"] < (joint.var["species"] == "human").sum()
    same = ck.tl.enrichment(joint, tmp_path / "sets.emapper").head(2)
    assert (set(same["gene_set"]), set(same["p_value"])) == (
        {"GO:0005581", "COG:W"},
        {row["p_value"]},
    )


def test_one_genes_homologs_and_expression(joint):
    assert set(ck.tl.homologs(joint, "INS")["gene"][:2]) == {"Ins1", "Ins2"}
    carried = ck.tl.transfer_expression(joint, "GCG")["expression"].to_numpy()
    human = (joint.obs["species"] == "human").to_numpy()
    assert np.array_equal(carried[human], values_of(joint, "human", "GCG"))
    assert np.corrcoef(carried[~human], values_of(joint, "mouse", "Gcg"))[0, 1] > 0.7


def test_unknown_names_get_the_nearest(joint, three):
    for call, message in [
        (lambda: ck.tl.homologs(joint, "GCGG"), "No gene 'GCGG'.*Nearest names: 'Gcg'|'GCG'"),
        (lambda: ck.tl.homologs(three, "GCG"), "Choose one with species="),
        (
            lambda: ck.tl.gene_pairs(joint, types={"human": "betta", "mouse": "beta"}),
            "No type 'betta'.*'beta'",
        ),
        (
            lambda: ck.tl.gene_pairs(joint, types={"humans": "beta", "mouse": "beta"}),
            "No species 'humans'",
        ),
        (lambda: ck.tl.markers(joint, "celltype"), "No column 'celltype'.*'cell_type'"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            call()


def test_enrichment_on_a_worked_example():
    # Of 10 genes that could be found, 4 are in the set. 3 are chosen, and 2 of those are in it.
    # Of the 120 ways to choose 3, 6 * 6 have 2 in the set and 4 have 3.
    genes = np.array(list("ABCDEFGHIJKL"), object)
    sets = sparse.csr_array(np.array([np.isin(genes, list(own)) for own in ("ABCDK", "GHI")], int))
    found = enrichment._test(
        sets, np.array(["hit", "missed"]), np.array([0, 1, 4]), np.arange(12) < 10, genes
    )
    assert found.to_dict("records") == [
        {
            "gene_set": "hit",
            "n_genes": 2,
            "n_in_set": 4,
            "n_background": 10,
            "fold": pytest.approx((2 / 3) / (4 / 10)),
            "p_value": pytest.approx(40 / 120),
            "q_value": pytest.approx(2 * 40 / 120),
            "genes": "A, B",
        }
    ]
