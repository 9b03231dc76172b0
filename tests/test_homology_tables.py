"""Every kind of homology table, and the matching of its ids."""

import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import DEMO, MAPS, graph_gap

import cellkin as ck
from cellkin.homology.formats.fasta import read_fasta
from cellkin.homology.ids import spelling

GENES = {
    "human": ["INS", "GCG", "SST", "NKX6.1", "nan"],
    "mouse": ["Ins1", "Ins2", "Gcg", "Sst", "0012"],
}
PAIRS = {("INS", "Ins1"), ("INS", "Ins2"), ("GCG", "Gcg"), ("nan", "0012")}
TABLE = "human_gene,mouse_gene\nINS,Ins1\nINS,Ins2\nGCG,Gcg\nnan,0012\nABSENT,Sst\n"


def pairs_of(table):
    return set(zip(table["gene_a"], table["gene_b"], strict=True))


def blast(*hits):
    return "".join(f"{a}\t{b}\t90.1\t9\t1\t0\t1\t9\t1\t9\t{e}\t{bits}\n" for a, b, e, bits in hits)


@pytest.fixture
def read(tmp_path):
    """Write files, given by name, and read them as one folder."""

    def read(files, genes=GENES, **options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return ck.homology.read([tmp_path / name for name in files], genes=genes, **options)

    return read


@pytest.mark.parametrize(
    ("names", "genes", "expected"),
    [
        (
            ["NKX6-1", "7SK", "TRINITY_DN1_c0_g1"],
            ["NKX6.1", "X7SK", "TRINITY-DN1-c0-g1"],
            [0, 1, 2],
        ),
        (["Nkx6-1", "Nkx6-2"], ["Nkx6.2", "Nkx6.1"], [1, 0]),
        (["Nkx6.1"], ["Nkx6.2"], [-1]),
        (
            ["ENSG00000000001.5", "ENSG00000000002"],
            ["ENSG00000000002.1", "ENSG00000000001.7"],
            [1, 0],
        ),
        (["g1.1", "g1.2", "g2.1"], ["g2", "g1"], [1, 1, 0]),
        (["g1"], ["g1.1", "g1.2"], [-1]),
        (["Dl", "dl"], ["dl"], [-1, 0]),
        (["Dl", "dl"], ["DL"], [-1, -1]),
        (["ins", "Gcg"], ["hu_INS", "hu_Gcg"], [0, 1]),
        (["PBANKA_01", "PBANKA_02"], ["PF3D7_01", "PF3D7_02"], [-1, -1]),
        (["", "a"], ["", "a"], [-1, 1]),
    ],
)
def test_id_rules(names, genes, expected):
    assert list(spelling.match(spelling.Names(names), spelling.Names(genes))[0]) == expected


def test_hits_are_filtered_collapsed_made_reciprocal_and_averaged(read):
    forward = blast(
        ("INS", "Ins1", 1e-9, 50),
        ("INS", "Ins1", 1e-30, 100),
        ("GCG", "Gcg", 1e-6, 90),
        ("SST", "Sst", 0, 70),
    )
    back = blast(("Ins1", "INS", 1e-40, 120), ("Gcg", "GCG", 1e-20, 90))
    for names in (
        ["human_to_mouse.txt", "mouse_to_human.txt"],
        ["x_to_y.m8", "y_to_x.m8"],
        ["1", "2"],
    ):
        found = read(dict(zip(names, [forward, gzip.compress(back.encode())], strict=True)))
        assert found.to_numpy().tolist() == [["human", "INS", "mouse", "Ins1", 110]]


def test_one_direction_is_used_and_said(read, caplog):
    assert pairs_of(read({"hits.tsv": blast(("Sst", "SST", 0, 70))})) == {("SST", "Sst")}
    assert "one direction only" in caplog.text


def test_format_7_is_read_by_its_fields(read):
    text = "# BLASTP 2.12\n# Fields: bit score, subject id, evalue, query id\n# 1 hits\n77\tGcg\t1e-9\tGCG\n# BLAST done"
    assert read({"hits": text}).to_numpy().tolist() == [["human", "GCG", "mouse", "Gcg", 77]]


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.split("\n", 1)[1].replace(",", "\t"),
        TABLE.replace(",", " "),
        "\ufeffOrthologs, from a colleague;\r\n;\r\n"
        + TABLE.replace(",", ";").replace("\n", "\r\n;\r\n"),
        "\n".join(
            ",".join(f'"{cell}"' for cell in line.split(",")[::-1]) for line in TABLE.splitlines()
        ),
        "Orthogroup\tmm\ths\nOG0000000\tIns1, Ins2\tINS\nOG0000001\tGcg\tGCG\nOG0000002\t0012\tnan\nOG3\tSst\t\n",
        "DB Class Key\tCommon Organism Name\tSymbol\n1\thuman\tINS\n1\tmouse, laboratory\tIns1\n"
        "1\tmouse, laboratory\tIns2\n2\tmouse, laboratory\tGcg\n2\thuman\tGCG\n3\thuman\tnan\n"
        "3\tmouse, laboratory\t0012\n4\thuman\tSST\n",
        "human_symbol\thuman_chr\tmouse_symbol\n-\t1\tSst\nSST\t2\t-\n"
        + "".join(f"{a}\t3\t{b}\n" for a, b in sorted(PAIRS)),
    ],
    ids=["plain", "headless", "spaces", "spreadsheet", "quoted", "orthofinder", "mgi", "hcop"],
)
def test_table_gives_its_pairs_without_weights(read, content):
    found = read({"table.txt": content})
    assert pairs_of(found) == PAIRS
    assert found["bit_score"].isna().all()


def test_weights_come_only_from_a_known_or_named_column(read):
    text = "Gene name;Mouse gene name;Mouse homology type;{}\nINS;Ins1;ortholog_one2many;0,5\nGCG;Gcg;ortholog_one2one;1\n"
    found = read({"t.csv": text.format("confidence")})
    assert found["bit_score"].isna().all()
    assert list(found["homology_type"]) == ["ortholog_one2many", "ortholog_one2one"]
    assert list(
        read({"t.csv": text.format("confidence")}, weight_column="confidence")["bit_score"]
    ) == [0.5, 1]
    for above in ("", "Genes;;Evidence;\n"):
        assert list(read({"t.csv": above + text.format("weight")})["bit_score"]) == [0.5, 1]


def test_eggnog_level(read):
    def annotations(*rows):
        return "## emapper-2.1.7\n#query\tseed\tevalue\tscore\teggNOG_OGs\n" + "".join(
            f"{gene}\t1.x\t0\t9\tK{broad}@1|root,M{narrow}@33208|Metazoa\n"
            for gene, broad, narrow in rows
        )

    files = {
        "a.tsv": annotations(("GCG", 1, 1), ("SST", 1, 2)),
        "b.tsv": annotations(("Gcg", 1, 1), ("Sst", 1, 2)),
    }
    assert (
        pairs_of(read(files))
        == pairs_of(read(files, eggnog_level="33208"))
        == {("GCG", "Gcg"), ("SST", "Sst")}
    )
    assert len(read(files, eggnog_level="root")) == 4
    with pytest.raises(ck.InputError, match="No eggNOG level 'Fungi'"):
        read(files, eggnog_level="Fungi")


@pytest.mark.parametrize(
    "gene_map",
    [
        "p1\tINS\np2\tINS\np3\tGCG\n",
        "gene,protein\nINS,p1\nINS,p2\nGCG,p3\n",
        "".join(
            f'1\ts\tCDS\t1\t9\t.\t+\t0\tgene_id "E{g}"; gene_name "{g}"; protein_id "{p}";\n'
            for p, g in [("p1", "INS"), ("p2", "INS"), ("p3", "GCG")]
        ),
        "##gff-version 3\n"
        + "".join(
            f"1\ts\tx\t1\t9\t.\t+\t.\t{attributes}\n"
            for attributes in [
                "ID=gene:1;Name=INS",
                "ID=gene:2;Name=GCG",
                "ID=t1;Parent=gene:1",
                "ID=t2;Parent=gene:2",
                "ID=CDS:p1;Parent=t1",
                "ID=CDS:p2;Parent=t1",
                "ID=CDS:p3;Parent=t2",
            ]
        ),
    ],
    ids=["plain", "reversed", "gtf", "gff3"],
)
def test_gene_map_collapses_isoforms_by_best_score(read, tmp_path, gene_map):
    (tmp_path / "map").write_text(gene_map)
    hits = blast(("p1", "Ins1", 0, 60), ("p2", "Ins1", 0, 80), ("p3", "Gcg", 0, 70))
    found = read({"hits": hits}, gene_map={"human": tmp_path / "map"})
    assert found.equals(
        read({"hits": hits}, gene_map={"human": [("p1", "INS"), ("p2", "INS"), ("p3", "GCG")]})
    )
    assert found[["gene_a", "bit_score"]].to_numpy().tolist() == [["INS", 80], ["GCG", 70]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t": ""}, "is empty"),
        ({"t": blast(("INS", "Ins1", 0, "1,999"))}, "what marks thousands"),
        ({"t": "just one column\n".replace(" ", "_")}, "not a table"),
        ({"t": TABLE.encode("utf-16")}, "not UTF-8"),
        ({"t": ">a\nMKV\n"}, "is FASTA"),
        ({"t": blast(("INS", "Ins1", 1e-3, 30))}, "E-value under 1e-06"),
        ({"t": blast(("INS", "Ins1", 0, 30)) + "GCG\tGcg\t90"}, "truncated"),
        (
            {"t": blast(("P01308", "Ins1", 0, 30))},
            "'P01308'; the atlas has 'INS'.*--gene-map human=",
        ),
        ({"human_to_mouse": blast(("Ins1", "INS", 0, 30), ("Gcg", "GCG", 0, 30))}, "swapped"),
        (
            {"a_to_b": blast(("INS", "Ins1", 0, 30)), "b_to_a": blast(("Gcg", "GCG", 0, 30))},
            "both directions",
        ),
        ({"t": "x,y,z\nINS,GCG,Gcg\nGCG,INS,Ins1\n"}, "equally well"),
    ],
)
def test_bad_table_is_named_with_its_fault(read, files, message):
    with pytest.raises(ck.InputError, match=message):
        read(files)


def test_table_read_without_genes_is_settled_by_align(quick, homology, tmp_path):
    plain = homology[["gene_b", "gene_a", "bit_score"]].set_axis(["x", "y", "bits"], axis=1)
    plain.to_csv(tmp_path / "plain.csv", index=False)
    homology.to_csv(tmp_path / "saved.csv", index=False)
    for table in (
        ck.homology.read(tmp_path / "plain.csv"),
        tmp_path / "saved.csv",
        ck.homology.read(MAPS),
    ):
        assert graph_gap(quick(table=table), quick()) == 0


def test_pair_without_homology_is_named(either, small):
    with pytest.raises(ck.InputError, match=r"no homology for .*'rat'"):
        either({"rat": small["mouse"][::2].copy()}, MAPS)


@pytest.mark.parametrize(
    "command",
    [
        "phmmer --tblout hits human.fa mouse.fa",
        "phmmer --domtblout hits human.fa mouse.fa",
        "mmseqs easy-search human.fa mouse.fa hits work",
        "mmseqs easy-search human.fa mouse.fa hits work --format-mode 4",
        "blastp -query human.fa -subject mouse.fa -outfmt 7 -out hits",
    ],
)
def test_real_programs_tables(tmp_path, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    for name, genes in GENES.items():
        whole = read_fasta(DEMO / f"{name}.fa.gz")
        rows = np.flatnonzero(whole.names["symbol"].isin(genes))
        records = (
            f">{whole.names['id'][n]} GN={whole.names['symbol'][n]}\n{whole.sequences[n]}\n"
            for n in rows
        )
        (tmp_path / f"{name}.fa").write_text("".join(records))
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    found = ck.homology.read(
        tmp_path / "hits", genes=GENES, sequences={name: tmp_path / f"{name}.fa" for name in GENES}
    )
    assert pairs_of(found) == PAIRS - {("nan", "0012")} | {("SST", "Sst")}
    assert found["bit_score"].between(100, 400).all()


@pytest.mark.parametrize(
    "name",
    [
        "HOM_MouseHumanSequence.rpt.gz",
        "biomart_human_to_mouse.csv.gz",
        "human_mouse_hcop_fifteen_column.txt.gz",
    ],
)
def test_public_ortholog_tables(shared, demo, name):
    found = ck.homology.read(shared / "tables" / name, genes=demo)
    assert {("GCG", "Gcg"), ("NKX6.1", "Nkx6.1"), ("INS", "Ins2")} <= pairs_of(found)
    assert found["gene_a"].nunique() > 3000
    assert found["bit_score"].isna().all()


def test_other_public_tables(shared):
    groups = ck.homology.read(shared / "tables/Orthogroups.tsv")
    assert len(groups.groupby(["species_a", "species_b"])) == 21
    assert ("g000118.m1", "g002193.m1") in pairs_of(groups)
    hits = ck.homology.read(shared / "tables/tblastx.custom_columns.outfmt7.txt").iloc[0]
    assert (hits["gene_a"], hits["gene_b"]) == (
        "gi|296147483:1-350",
        "gi|296147483|ref|NM_001183135.1|",
    )
    assert len(ck.homology.read(shared / "tables/tblastn.outfmt7.txt")) > 1


def test_malaria_eggnog_tables_with_fasta_to_translate_ids(shared):
    species = ("berghei", "falciparum")
    genes = {
        name: pd.read_table(shared / f"hits/{name}_to_{other}.tsv.gz", header=None)[0]
        for name, other in (species, species[::-1])
    }
    found = ck.homology.read(
        [shared / f"tables/p{name}.emapper.annotations.gz" for name in species],
        genes=genes,
        sequences={name: shared / f"sequences/{name}.fa.gz" for name in species},
    )
    assert len(pairs_of(found) & pairs_of(ck.homology.read(shared / "hits", genes=genes))) > 3000
