"""Homology as users bring it, through whole runs. Each form must link the same genes."""

import gzip

import numpy as np
import pytest
from conftest import DEMO, MAPS, SPECIES, graph_gap
from test_search import as_transcripts, write_fasta

import cellkin as ck
from cellkin.homology.formats.fasta import read_fasta

RENAMED = {"human": "nan", "mouse": "0012"}


@pytest.fixture(scope="module")
def orthologs(homology):
    """Sixty pairs of genes, each gene in one pair."""
    best = homology.sort_values("bit_score").drop_duplicates("gene_a", keep="last")
    best = best[best["gene_a"] == best["gene_b"].str.upper()]
    best = best[best["bit_score"].between(200, 400) & best["gene_a"].str.isalnum()]
    return list(zip(best["gene_a"], best["gene_b"], strict=True))[:60]


def linked(joint):
    genes = joint.var["gene"].to_numpy()
    first, second = joint.varp["homology"].nonzero()
    return set(zip(genes[first[first < second]], genes[second[first < second]], strict=True))


def lines(header, row, pairs):
    return header + "".join(row.format(a=a, b=b, n=n) + "\n" for n, (a, b) in enumerate(pairs))


HIT = "\t90\t9\t1\t0\t1\t9\t1\t9\t1e-30\t99"
EGGNOG = "## emapper-2.1.7\n#query\tseed\tevalue\tscore\teggNOG_OGs\n"
GROUPS = "\t1.x\t0\t9\tK@1|root,M{n}@33208|Metazoa"
TABLES = {
    "both directions": [("", "{a}\t{b}" + HIT), ("", "{b}\t{a}" + HIT)],
    "one direction": [("", "{b}\t{a}" + HIT)],
    "format 7": [
        ("# BLASTP\n# Fields: evalue, bit score, subject id, query id\n", "0\t9\t{b}\t{a}")
    ],
    "versions, case and prefix": [("", "hu_{a}\t{b}.1")],
    "biomart": [("Gene name,Mouse gene name,Mouse orthology confidence\n", "{a},{b},1")],
    "hcop": [("human_symbol\thuman_chr\tmouse_symbol\n-\t1\tSst\n", "{a}\t3\t{b}")],
    "mgi": [("DB Class Key\tCommon Organism Name\tSymbol\n", "{n}\thuman\t{a}\n{n}\tmouse\t{b}")],
    "orthofinder": [("Orthogroup\tmm\ths\n", "OG{n:07}\t{b}\t{a}")],
    "eggnog": [(EGGNOG, "{a}" + GROUPS), (EGGNOG, "{b}" + GROUPS)],
    "spreadsheet": [("\ufeffFrom a colleague;\r\n;\r\nmouse;human\r\n", '"{b}";"{a}"\r\n;\r')],
}


def saved(kind, pairs, folder):
    paths = [folder / f"table{number}.gz" for number in range(len(TABLES[kind]))]
    for path, (header, row) in zip(paths, TABLES[kind], strict=True):
        path.write_bytes(gzip.compress(lines(header, row, pairs).encode()))
    return paths


@pytest.mark.parametrize("kind", TABLES)
def test_table_links_its_genes(either, orthologs, tmp_path, kind):
    assert linked(either(homology=saved(kind, orthologs, tmp_path))) == set(orthologs)


def test_eggnog_level_and_weight_column_change_the_links(either, orthologs, tmp_path):
    broad = either(homology=saved("eggnog", orthologs, tmp_path), eggnog_level="root")
    assert len(linked(broad)) == len(orthologs) ** 2
    (tmp_path / "t.csv").write_text(lines("a,b,identity\n", "{a},{b},0.5", orthologs))
    weighted = either(homology=tmp_path / "t.csv", weight_column="identity")
    assert set(weighted.varp["homology"].data) == {0.5}


def test_odd_names_stay_as_typed_and_r_spellings_match(either, small, orthologs, tmp_path):
    atlases = {name: atlas.copy() for name, atlas in small.items()}
    for (name, atlas), gene in zip(atlases.items(), orthologs[0], strict=True):
        atlas.var_names = atlas.var_names.where(atlas.var_names != gene, RENAMED[name])
    pairs = [*orthologs[1:], tuple(RENAMED.values())]
    table = saved("biomart", [*pairs, ("NKX6-1", "Nkx6-1")], tmp_path)
    assert linked(either(atlases, table)) == {*pairs, ("NKX6.1", "Nkx6.1")}


@pytest.mark.parametrize(
    "row",
    ["p{n}a,{a}\np{n}b,{a}", '1\ts\tCDS\t1\t9\t.\t+\t0\tgene_name "{a}"; protein_id "p{n}b";'],
    ids=["table", "gtf"],
)
def test_gene_map_translates_isoforms(either, orthologs, tmp_path, row):
    hits, gene_map = tmp_path / "hits", tmp_path / "map"
    hits.write_text(lines("", "p{n}a\t{b}" + HIT + "\np{n}b\t{b}" + HIT + "9", orthologs))
    gene_map.write_text(lines("", row, orthologs))
    with pytest.raises(ck.InputError, match=r"'p0a'.*the atlas has.*--gene-map human="):
        either(homology=hits)
    joint = either(homology=hits, gene_map={"human": gene_map})
    assert (linked(joint), set(joint.varp["homology"].data)) == (set(orthologs), {999})


@pytest.fixture(scope="module")
def proteins(orthologs):
    found = {}
    for name, genes in zip(SPECIES, zip(*orthologs, strict=True), strict=True):
        whole = read_fasta(DEMO / f"{name}.fa.gz")
        records = dict(zip(whole.names["symbol"], whole.sequences, strict=True))
        found[name] = {gene: records[gene] for gene in genes}
    return found


def untidy(records):
    return {
        f"{gene}\r": f"{one[:50].lower()}\r\n{one[50:]}*\r\n>empty\r"
        for gene, one in records.items()
    }


@pytest.mark.parametrize(
    ("header", "rewrite"),
    [
        ("sp|P{n}|X_Y Some protein OS=Z GN={gene} PE=1", untidy),
        ("ENSP{n}.1 pep gene:ENSG{n}.2 gene_symbol:{gene}", dict),
        ("lcl|NC_1_cds_{n} [gene={gene}] [protein_id=NP_{n}.1]", as_transcripts),
    ],
    ids=["untidy uniprot", "ensembl", "refseq transcripts"],
)
def test_fasta_links_its_genes(either, orthologs, proteins, tmp_path, header, rewrite):
    files = {}
    for name, records in proteins.items():
        named = {header.format(n=n, gene=gene): records[gene] for n, gene in enumerate(records)}
        files[name] = write_fasta(tmp_path / f"{name}.fa", rewrite(named))
    assert linked(either(homology=None, sequences=files)) >= set(orthologs)


def test_wrong_sequences_or_filters_stop_the_run_before_any_search(either, tmp_path, caplog):
    human, mouse = (DEMO / f"{name}.fa.gz" for name in SPECIES)
    genome = write_fasta(tmp_path / "genome.fa", {"chr1": "ACGT" * 200_000})
    for options, message in [
        ({"homology": None, "sequences": {"human": mouse, "mouse": human}}, "swapped"),
        ({"homology": None, "sequences": {"human": genome, "mouse": mouse}}, "pep.all or cdna.all"),
        ({"homology": None, "engine": "blat"}, "No engine 'blat'"),
        ({"homology": MAPS, "evalue": 0}, "that filter leaves no edge"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            either(**options)
    assert "Searching" not in caplog.text


def test_two_atlases_of_one_species_link_equal_names(either, demo):
    joint = either({"mouse": None, "again": demo["human"][1::4]}, "same")
    assert linked(joint) == {(gene, gene) for gene in demo["human"].var_names}


def test_reference_and_embedding_change_the_graph(either, small, demo, homology, baseline):
    third = {"again": demo["human"][1::4]}
    joint = either(third, {None: homology, "human:again": "same"}, reference="human")
    mouse, again = (np.flatnonzero(joint.obs["species"] == name) for name in ("mouse", "again"))
    assert joint.obsp["stitched"][mouse][:, again].nnz == 0
    human = small["human"].copy()
    human.obsm["mine"] = np.random.default_rng(0).random((human.n_obs, 3))
    assert graph_gap(either({"human": human}, embedding={"human": "mine"}), baseline) > 0
