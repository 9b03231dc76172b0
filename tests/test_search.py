"""The built-in search, the other engines, and FASTA files."""

import gzip
import os
import shutil
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from Bio import Align
from Bio.Data.CodonTable import standard_dna_table
from Bio.Seq import Seq, reverse_complement
from conftest import DEMO, MAPS, graph_gap
from hypothesis import given
from hypothesis import strategies as st

import cellkin as ck
from cellkin.homology.formats.fasta import read_fasta
from cellkin.homology.ids.headers import header_fields
from cellkin.homology.search import builtin, composition, proteins, smith_waterman
from cellkin.homology.search.reading_frames import open_frames
from cellkin.homology.search.statistics import evalues

CODON = {letter: codon for codon, letter in standard_dna_table.forward_table.items()}
ORTHOLOGS = {"INS": "Ins2", "GCG": "Gcg", "SST": "Sst", "KRT19": "Krt19", "SPARC": "Sparc"}
FASTA = [f"--sequences={name}={DEMO / name}.fa.gz" for name in ("human", "mouse")]


def write_fasta(path, records):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in records.items()))
    return path


@pytest.fixture(scope="module")
def few():
    """A few orthologs and some bystanders, by gene name."""
    found = {}
    for name, wanted in (("human", ORTHOLOGS.keys()), ("mouse", ORTHOLOGS.values())):
        whole = read_fasta(DEMO / f"{name}.fa.gz")
        records = dict(zip(whole.names["symbol"], whole.sequences, strict=True))
        found[name] = {gene: records[gene] for gene in [*wanted, *list(records)[:15]]}
    return found


def as_transcripts(records):
    """Coding sequences between UTRs, out of frame, and every other one on the reverse strand."""
    made = {}
    for number, (name, protein) in enumerate(records.items()):
        bases = "GCTAG" + "".join(CODON.get(letter, "NNN") for letter in protein) + "TAACCGT" * 5
        made[name] = reverse_complement(bases) if number % 2 else bases
    return made


def mutate(rng, protein):
    letters = list(protein)
    for place in rng.integers(len(letters), size=len(letters) // 4):
        letters[place] = rng.choice(list(proteins.LETTERS))
    for place in rng.integers(len(letters), size=3):
        letters[place : place + rng.integers(30)] = rng.choice(
            list(proteins.LETTERS), rng.integers(1, 30)
        )
    return "".join(letters)


@given(st.integers(0, 2**16).map(np.random.default_rng), st.integers(1, 700))
def test_smith_waterman_equals_biopython(rng, length):
    first = "".join(rng.choice(list(proteins.LETTERS), length))
    others = [
        mutate(rng, first),
        first[: length // 3] + first[length // 2 :],
        mutate(rng, first[::-1]),
    ]
    a, b = proteins.Proteins.of([first]), proteins.Proteins.of(others)
    for side, sequences in ((a, [first]), (b, others)):
        side.bias[:] = 0
        for start, sequence in zip(side.starts, sequences, strict=False):
            side.letters[start : start + len(sequence)] = proteins.CODES[list(sequence.encode())]
    aligner = Align.PairwiseAligner("blastp", mode="local")
    found = smith_waterman.align(a, b, np.zeros(3, int), np.arange(3))
    assert list(found) == [aligner.score(first, other) for other in others]


def adjusted_table(first, second):
    table = (proteins.SCORES * composition.SCALE).astype(np.int16)
    shares = [composition.shares(proteins.Proteins.of([one]).letters) for one in (first, second)]
    composition.adjust(*shares, table)
    return table / composition.SCALE, shares


def skewed_protein(rng, length):
    return "".join(rng.choice(list(proteins.LETTERS), length, p=rng.dirichlet(np.full(20, 8))))


@given(st.integers(0, 2**16).map(np.random.default_rng))
def test_adjusted_scores_imply_both_compositions_and_the_usual_information(rng):
    table, shares = adjusted_table(skewed_protein(rng, 300), skewed_protein(rng, 500))
    log_odds = proteins.UNGAPPED_LAMBDA * table[:20, :20]
    aligned = np.outer(*shares) * np.exp(log_odds)
    assert np.allclose([aligned.sum(axis=1), aligned.sum(axis=0)], shares, rtol=0.03)
    assert np.sum(aligned * log_odds) == pytest.approx(composition.INFORMATION, abs=0.02)


@given(st.integers(0, 2**16).map(np.random.default_rng), st.integers(80, 700))
def test_adjusted_smith_waterman_equals_biopython(rng, length):
    first = skewed_protein(rng, length)
    second = mutate(rng, first)[: length - 1]
    a, b = proteins.Proteins.of([first]), proteins.Proteins.of([second])
    alphabet, aligner = proteins.LETTERS + "X", Align.PairwiseAligner("blastp", mode="local")
    aligner.substitution_matrix = Align.substitution_matrices.Array(
        alphabet, 2, adjusted_table(second, first)[0][:21, :21]
    )
    masked = ["".join(alphabet[n] for n in one.letters if n < len(alphabet)) for one in (b, a)]
    found = smith_waterman.align(a, b, np.zeros(1, int), np.zeros(1, int), adjusted=True)
    assert found[0] == aligner.score(*masked)


def test_freshly_compiled_and_cached_kernels_find_the_same_hits(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    fastas = [f"{name}={DEMO / name}.fa.gz" for name in ("human", "mouse")]
    command = [sys.executable, "-m", "cellkin", "homology", *fastas, "-o"]
    tables = []
    for out in (tmp_path / "fresh", tmp_path / "cached"):
        subprocess.run([*command, out], env=environment, check=True)
        (path,) = out.rglob("human_to_mouse*")
        tables.append(pd.read_table(path, header=None))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_evalue_is_on_blasts_scale():
    # blastp gave 2.85e-44 for 154 bits between proteins of 342 and 323 letters, among 9.3 million.
    found = evalues(np.array([154.5]), np.array([342]), np.array([323]), 9.3e6)
    assert 0.3 < found[0] / 2.85e-44 < 3


def test_frames_are_translated_on_both_strands():
    protein = "MKWVTFISLLFLFSSAYSRGVFRRDAHKSEVAHRFKDLGEENFKALVLIAFAQYLQQCPF"
    transcripts = ["ACGT", *as_transcripts({"a": protein, "b": protein[::-1]}).values()]
    found, owners = open_frames(transcripts)
    assert {(protein, 1), (protein[::-1], 2)} <= set(zip(found, owners, strict=True))
    for piece, owner in zip(found, owners, strict=True):
        strands = transcripts[owner], reverse_complement(transcripts[owner])
        frames = [
            strand[f : f + (len(strand) - f) // 3 * 3] for strand in strands for f in range(3)
        ]
        assert any(piece in Seq(frame).translate() for frame in frames)


def test_unrelated_low_complexity_proteins_do_not_match():
    rng = np.random.default_rng(0)
    rich = ["".join(rng.choice(list("NNNNNKKDIYS"), 600)) for _ in range(20)]
    assert builtin.search_block(rich[:10], rich[10:])[2].max(initial=0) < 50


@pytest.mark.parametrize("engine", ["builtin", "diamond", "mmseqs", "blast"])
@pytest.mark.parametrize("as_dna", [(), ("human",), ("human", "mouse")], ids=str)
def test_engine_finds_orthologs_between_any_kinds_of_sequence(few, tmp_path, engine, as_dna):
    if engine != "builtin" and not shutil.which({"blast": "blastp"}.get(engine, engine)):
        pytest.skip(f"{engine} is not installed")
    files = {
        name: write_fasta(
            tmp_path / f"{name}.fa", as_transcripts(records) if name in as_dna else records
        )
        for name, records in few.items()
    }
    pairs = ck.homology.search(files, engine=engine).set_index(["gene_a", "gene_b"])["bit_score"]
    assert set(ORTHOLOGS.items()) <= set(pairs.index)
    assert pairs["SPARC", "Sparc"] == pytest.approx(560, rel=0.35)


def test_engine_option_runs_that_program(cellkin, few, tmp_path):
    if not shutil.which("diamond"):
        pytest.skip("diamond is not installed")
    files = [f"{name}={write_fasta(tmp_path / f'{name}.fa', one)}" for name, one in few.items()]
    tables = set()
    for engine in ("builtin", "diamond"):
        assert cellkin("homology", *files, "--engine", engine, "-o", tmp_path)[0] == 0
        tables.add((tmp_path / "humanmouse/human_to_mouse.txt").read_text())
    assert [("SPARC\tSparc" in table) for table in tables] == [True, True]


def test_missing_program_is_to_be_installed_and_a_failing_one_is_quoted(few, tmp_path, monkeypatch):
    files = {name: write_fasta(tmp_path / f"{name}.fa", records) for name, records in few.items()}
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ck.InputError, match=r"not on PATH.*apt install diamond-aligner"):
        ck.homology.search(files, engine="diamond")
    (tmp_path / "diamond").write_text("#!/bin/sh\necho out of luck >&2; exit 3")
    (tmp_path / "diamond").chmod(0o755)
    with pytest.raises(ck.InputError, match=r"status 3:\nout of luck$"):
        ck.homology.search(files, engine="diamond")


def test_search_is_reused_until_something_changes(few, tmp_path, caplog):
    files = {name: write_fasta(tmp_path / f"{name}.fa", records) for name, records in few.items()}

    def reused(**options):
        caplog.clear()
        with caplog.at_level("INFO", "cellkin"):
            ck.homology.search(files, out=tmp_path / "maps", **options)
        return "reusing" in caplog.text

    assert [reused(), reused(), reused(evalue=1e-9), reused(evalue=1e-9)] == [
        False,
        True,
        False,
        True,
    ]
    write_fasta(files["human"], few["human"] | {"INS": few["human"]["INS"][:-5]})
    assert [reused(evalue=1e-9), reused(evalue=1e-9)] == [False, True]
    (table := tmp_path / "maps/humanmouse/human_to_mouse.txt").unlink()
    assert reused(evalue=1e-9)
    assert "SPARC\tSparc" in table.read_text()


def test_blocks_and_threads_change_no_hit(few, tmp_path, monkeypatch):
    files = {name: write_fasta(tmp_path / f"{name}.fa", records) for name, records in few.items()}
    whole = ck.homology.search(files)
    monkeypatch.setattr(builtin, "LETTERS_PER_BLOCK", 5000)
    assert ck.homology.search(files, threads=1).equals(whole)


def test_homology_then_map_equals_map_from_sequences(cellkin, small, small_files, tmp_path):
    status, _, err = cellkin("map", *small_files, *FASTA, "--graph-only", "-o", tmp_path / "direct")
    assert status == 0
    assert err.index("R's spelling") < err.index("Searching")
    direct = ad.read_h5ad(tmp_path / "direct/result.h5ad")
    assert (
        direct.varp["homology"][
            direct.var_names.get_loc("human:NKX6.1"), direct.var_names.get_loc("mouse:Nkx6.1")
        ]
        > 400
    )

    assert (
        cellkin("homology", *(given.split("=", 1)[1] for given in FASTA), "-o", tmp_path / "maps")[
            0
        ]
        == 0
    )
    cellkin(
        "map",
        *small_files,
        "--homology",
        tmp_path / "maps",
        "--graph-only",
        "-o",
        tmp_path / "later",
    )
    assert graph_gap(ad.read_h5ad(tmp_path / "later/result.h5ad"), direct) == 0
    unsettled = ck.homology.read(tmp_path / "maps")
    assert graph_gap(ck.tl.align(small, unsettled, graph_only=True), direct) == 0

    ours = ck.homology.read(tmp_path / "maps", genes=small).set_index(["gene_a", "gene_b"])[
        "bit_score"
    ]
    diamond = (
        ck.homology.read(MAPS, genes=small)
        .sort_values("bit_score")
        .drop_duplicates("gene_a", keep="last")
    )
    ratio = (
        ours.reindex(pd.MultiIndex.from_frame(diamond[["gene_a", "gene_b"]]))
        / diamond["bit_score"].to_numpy()
    )
    assert ratio.notna().mean() > 0.98
    assert ratio.median() == pytest.approx(1, abs=0.05)


def test_untidy_fasta_reads_as_clean(tmp_path):
    clean = write_fasta(
        tmp_path / "clean.fa", {"a GN=A": "MKVLWAALUXLVTF", "b GN=B": "MEEPQSDPSVEPPL"}
    )
    untidy = "\ufeff\r\n>a GN=A\r\nmkvlwaa\r\nLUX LVTF*\r\n\r\n>empty\r\n>b GN=B\r\nMEEPQSDPSVEPPL"
    (tmp_path / "untidy").write_bytes(gzip.compress(untidy.encode()))
    first, second = read_fasta(clean), read_fasta(tmp_path / "untidy")
    assert (first.sequences, first.nucleotide) == (second.sequences, False)
    assert first.names.equals(second.names)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b">only a header\n", "is empty"),
        (b"@read\nACGT\n+\nIIII\n", "not FASTA"),
        (b">a\nMKV?L\n", "has '?'"),
        (b">\nMKVL\n", "without a name"),
        (b">chr1\n" + b"ACGT" * 200_000, "looks like a genome.*pep.all or cdna"),
        (b">scaffold\n" + b"ACGTTGCA\n" * 10_000, "looks like a genome"),
        (gzip.compress(b">a\nMKVL\n" * 5000)[:-20], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_fasta_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad.fa").write_bytes(content)
    with pytest.raises(ck.InputError, match=f"bad.fa .*{message}"):
        read_fasta(tmp_path / "bad.fa")


@pytest.mark.parametrize(
    ("header", "field", "value"),
    [
        ("sp|P01308|INS_HUMAN Insulin OS=Homo sapiens GN=INS PE=1", "symbol", "INS"),
        ("sp|P01308|INS_HUMAN Insulin OS=Homo sapiens GN=INS PE=1", "part 2", "P01308"),
        ("ENSP01.1 pep gene:ENSG02.3 transcript:ENST03.3 gene_symbol:OR8J2", "gene", "ENSG02.3"),
        ("ENSP01.1 pep gene:ENSG02.3 transcript:ENST03.3 gene_symbol:OR8J2", "symbol", "OR8J2"),
        (
            "ENST01.2|ENSG02.5|OTTHUMG03.2|OTTHUMT04.1|RP11-002|DDX11L1|1657|lncRNA|",
            "symbol",
            "DDX11L1",
        ),
        ("ENSMUSP01.2|ENSMUST02.3|ENSMUSG03.3|-|-|Mmp20-201|Mmp20|482", "gene", "ENSMUSG03.3"),
        ("ENSMUSP01.2|ENSMUST02.3|ENSMUSG03.3|-|-|Mmp20-201|Mmp20|482", "symbol", "Mmp20"),
        ("NP_001230017.1 FOXM1 [organism=Homo sapiens] [GeneID=2305]", "symbol", "FOXM1"),
        ("NM_000207.3 Homo sapiens insulin (INS), transcript variant 1, mRNA", "symbol", "INS"),
        ("lcl|NC_01.1_prot_NP_02.1_1 [gene=INS] [protein_id=NP_02.1]", "gene", "INS"),
        ("gi|7525080|ref|NP_051037.1| ribosomal protein S12", "part 4", "NP_051037.1"),
        ("TRINITY_DN1_c0_g1_i2 len=796", "gene", "TRINITY_DN1_c0_g1"),
        ("comp3_c0_seq1 len=226 path=[84:0-225]", "gene", "comp3_c0"),
        ("t7.p1 GENE.g7~~t7.p1 ORF type:complete", "transcript", "t7"),
        ("NM_001256186 MSTRG.486", "gene", "MSTRG.486"),
        ("g000118.t1", "locus", "g000118"),
    ],
)
def test_header_field(header, field, value):
    assert header_fields([header])[field].item() == value


@pytest.mark.parametrize("engine", ["builtin", "diamond", "mmseqs", "blast"])
def test_engines_take_rna_and_a_first_peptide_that_looks_like_dna(few, tmp_path, engine):
    if engine != "builtin" and not shutil.which({"blast": "blastp"}.get(engine, engine)):
        pytest.skip(f"{engine} is not installed")
    rna = {name: one.replace("T", "U") for name, one in as_transcripts(few["human"]).items()}
    files = {
        "human": write_fasta(tmp_path / "human.fa", rna),
        "mouse": write_fasta(tmp_path / "mouse.fa", {"peptide": "GTGG"} | few["mouse"]),
    }
    found = ck.homology.search(files, engine=engine)
    assert set(ORTHOLOGS.items()) <= set(zip(found["gene_a"], found["gene_b"], strict=True))


def test_only_isoforms_that_add_sequence_are_searched(few, tmp_path):
    sparc, other = few["human"]["SPARC"], few["human"]["GCG"]
    isoforms = {
        "long": sparc,
        "cut": sparc[:200],
        "skipped": sparc[:90] + sparc[135:],
        "own": sparc[:50] + other,
    }
    records = {f"{name} GN=SPARC": one for name, one in isoforms.items()}
    files = {
        "human": write_fasta(tmp_path / "h.fa", records),
        "mouse": write_fasta(tmp_path / "m.fa", few["mouse"]),
    }

    def searched(genes):
        found = ck.homology.search(
            files, genes={"human": genes, "mouse": list(few["mouse"])}, out=tmp_path / "maps"
        )
        return set(found["gene_b"]), set(pd.read_table(tmp_path / "maps/human.ids.tsv")["id"])

    assert searched(["SPARC"]) == ({"Sparc", "Gcg"}, {"long", "own"})
    assert searched(list(isoforms))[1] == set(isoforms)  # an atlas of transcripts needs them all
