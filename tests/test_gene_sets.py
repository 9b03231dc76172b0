"""Two known gene sets, in each format."""

import pandas as pd
import pytest
from test_table_layouts import write

import cellkin as ck

SETS = {
    "GO:0000001": ["CHGA", "CHGB", "SCG2", "SCG5"],
    "GO:0000002": ["COL1A1", "COL1A2", "COL3A1", "SPARC"],
}
MEMBERS = [(name, gene) for name, genes in SETS.items() for gene in genes]
FIRST, SECOND = ((name, *genes) for name, genes in SETS.items())


def gaf(name, gene, qualifier="enables"):
    return (
        "UniProtKB",
        "P1",
        gene,
        qualifier,
        name,
        "PMID:1",
        "IDA",
        "",
        "F",
        "a protein",
        "",
        "protein",
        "taxon:9606",
        2020,
        "X",
    )


FILES = {
    "a.gmt": [(name, "about INS", *genes) for name, genes in SETS.items()],
    "bare.gmt": [FIRST, SECOND],
    "mixed.gmt": [" ".join([FIRST[0], "na", *FIRST[1:]]), (SECOND[0], "na", ",".join(SECOND[1:]))],
    "a.gmx": list(zip(*((name, "na", *genes) for name, genes in SETS.items()), strict=True)),
    "a.gaf": [
        "!gaf-version: 2.2",
        *(gaf(*member) for member in MEMBERS),
        gaf(FIRST[0], "INS", "NOT|enables"),
    ],
    "msigdbr.csv": [
        "gs_cat,gs_name,gene_symbol,human_gene_symbol",
        *(f"C5,{name},{gene},INS" for name, gene in MEMBERS),
    ],
    "two_columns.tsv": MEMBERS,
    "headless.annotations": [
        (gene, "1.P", 0, 9, "K1@1|root", "1|root", "-", "x", "INS", name) for name, gene in MEMBERS
    ],
}


@pytest.fixture(scope="module")
def expected(joint):
    return ck.tl.enrichment(joint, SETS)


@pytest.mark.parametrize("name", FILES)
def test_format_gives_the_same_sets(joint, expected, tmp_path, name):
    assert set(expected["gene_set"]) == set(SETS)
    pd.testing.assert_frame_equal(ck.tl.enrichment(joint, write(tmp_path, FILES) / name), expected)


def test_each_set_is_tested_in_its_species_and_unusable_ones_are_named(joint, caplog):
    caplog.set_level("INFO", "cellkin")
    mouse = {"theirs": [gene.title() for gene in FIRST[1:]], "tiny": ["INS"], "absent": list("xyz")}
    found = ck.tl.enrichment(joint, SETS | mouse)
    assert found.groupby("gene_set")["species"].agg(set).to_dict() == {
        **{name: {"human"} for name in SETS},
        "theirs": {"mouse"},
    }
    assert "('tiny', 'absent')" in caplog.text


def test_a_table_that_is_no_gmt_file_is_refused(joint, tmp_path):
    files = {"long": [(name, "x", gene) for name, gene in MEMBERS], "turned": FILES["a.gmx"]}
    for name, message in {"long": "first column repeats", "turned": "named like genes"}.items():
        with pytest.raises(ck.InputError, match=message):
            ck.tl.enrichment(joint, write(tmp_path, files) / name)
