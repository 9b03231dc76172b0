"""Nothing is lost, old results open, and no input gives a traceback."""

import errno
import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from conftest import DEMO, MAPS
from hypothesis import given, settings
from hypothesis import strategies as st

import cellkin as ck
from cellkin import keys
from cellkin.homology.formats import fasta, links
from cellkin.homology.formats.gene_maps import read_gene_map
from cellkin.homology.formats.gene_sets import read_gene_sets
from cellkin.io.atlas.count_table import read_count_table
from cellkin.io.store import output
from cellkin.io.tables import annotations, text

VERSION_1 = Path(__file__).parent / "data" / "result_v1.h5ad"
GENES = {"human": ["INS", "GCG"], "mouse": ["Ins1", "Gcg"]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_result_of_format_version_1_opens_whole(tmp_path):
    tables = ck.report.write(VERSION_1, tmp_path)
    beta = tables["matches"].query("species == 'human' and type == 'beta'").iloc[0]
    assert (beta["verdict"], beta["best_match"], beta["q_value"] < 0.01) == (
        "one match",
        "beta",
        True,
    )
    assert ["GCG", "Gcg"] in tables["gene_pairs"][["gene_a", "gene_b"]].to_numpy().tolist()
    assert (tmp_path / "figures/umap_label.svg").exists()


def test_newer_or_foreign_file_is_named(tmp_path):
    newer = ad.read_h5ad(VERSION_1)
    newer.uns["cellkin"]["format_version"] = keys.FORMAT_VERSION + 1
    (tmp_path / "text.h5ad").write_text("text")
    for source, message in [
        (newer, "Upgrade cellkin"),
        (DEMO / "human.h5ad", "not a cellkin result"),
        (tmp_path / "text.h5ad", "cannot be read"),
    ]:
        with pytest.raises(ck.InputError, match=message):
            ck.tl.matches(source)


def test_unusable_output_is_refused_before_the_work(cellkin, small_files, tmp_path):
    atlas = tmp_path / "result.h5ad"
    atlas.write_bytes(before := (DEMO / "human.h5ad").read_bytes())
    for out, message in [(tmp_path, "is also an input"), (atlas / "inside", "Cannot write")]:
        status, _, err = cellkin(
            "map", f"human={atlas}", small_files[1], "--homology", MAPS, "-o", out
        )
        assert (status, message in err, "Reading" in err) == (2, True, False)
    assert cellkin("select", atlas, "-o", atlas)[0] == 2
    assert atlas.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")
@pytest.mark.parametrize(
    ("accident", "status"),
    [
        ("result._fill = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", -9),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))", 1),
    ],
    ids=["killed", "no room"],
)
def test_accident_while_writing_leaves_the_earlier_result(
    small_files, baseline, tmp_path, accident, status
):
    (tmp_path / "result.h5ad").write_bytes(VERSION_1.read_bytes())
    before = contents(tmp_path)
    script = f"import os, resource, signal; from cellkin import cli; from cellkin.io.store import result; {accident}; cli.main()"
    run = subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            "map",
            *small_files,
            "--homology",
            MAPS,
            "--graph-only",
            "-o",
            tmp_path,
        ],
        capture_output=True,
        text=True,
    )
    assert "Writing the result ..." in run.stderr
    assert (run.returncode, "Traceback" in run.stderr) == (status, False)
    assert contents(tmp_path) == before
    assert len(list(tmp_path.glob(".partial-*"))) == (status == -9)
    ck.report.write(VERSION_1, tmp_path)
    assert not list(tmp_path.glob(".partial-*"))


def test_map_replaces_no_file_unless_its_report_is_complete_too(
    cellkin, small_files, tmp_path, monkeypatch
):
    (tmp_path / "result.h5ad").write_bytes(VERSION_1.read_bytes())
    ck.report.write(VERSION_1, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(ck.report.page, "render", no_space)
    status, _, err = cellkin("map", *small_files, "--homology", MAPS, "-o", tmp_path)
    assert (status, "No space" in err) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("free_kb", [50, 3000])
def test_really_full_disk_loses_nothing(small_files, baseline, tmp_path, free_kb):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f'mount -t tmpfs -o size={VERSION_1.stat().st_size // 1024 + free_kb}k tmpfs "$0"'
    if not shutil.which("unshare") or subprocess.run([*private, mount, tmp_path]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = f"""{mount}; python=$1 earlier=$2; shift 2; cp "$earlier" "$0/result.h5ad"
        "$python" -m cellkin "$@" -o "$0"; echo $?; cmp "$earlier" "$0/result.h5ad" && ls "$0"; """
    command = [sys.executable, VERSION_1, "map", *small_files, "--homology", MAPS]
    run = subprocess.run([*private, script, tmp_path, *command], capture_output=True, text=True)
    assert run.stdout.split() == ["1", "result.h5ad"]
    assert "Error: [Errno 28]" in run.stderr
    assert "Traceback" not in run.stderr


def test_full_disk_leaves_the_earlier_report(tmp_path, monkeypatch):
    ck.report.write(VERSION_1, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(ck.report.page, "render", no_space)
    with pytest.raises(OSError, match="No space"):
        ck.report.write(VERSION_1, tmp_path, "cluster")
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".partial-*"))


def test_limits_are_refused_by_name(tmp_path, monkeypatch):
    for start in (b"", 50 * HITS.encode(), 100 * b"INS,Ins1\n"):
        (tmp_path / "line.gz").write_bytes(gzip.compress(start + b"a" * 2 * text.MAX_LINE, 1))
        with pytest.raises(ck.InputError, match="line of over 50,000,000"):
            ck.homology.read(tmp_path / "line.gz")
    with pytest.raises(ck.InputError, match="limit is 10,000"):
        annotations.label_column(pd.DataFrame({"barcode": range(10_001)}), "barcode", "the atlas")
    genes = ", ".join(f"g{number}" for number in range(int(links.MAX_PAIRS**0.5) + 1))
    (tmp_path / "groups").write_text(f"Orthogroup\ta\tb\nOG0000000\t{genes}\t{genes}\n")
    with pytest.raises(ck.InputError, match="limit is 50,000,000"):
        ck.homology.read(tmp_path / "groups")
    monkeypatch.setattr(fasta, "MAX_LETTERS", 1000)
    with pytest.raises(ck.InputError, match="over 1,000 letters"):
        fasta.read_fasta(DEMO / "human.fa.gz")


def test_too_many_pairs_of_types_are_refused_before_the_work(either, monkeypatch, caplog):
    monkeypatch.setattr(annotations, "MAX_TYPE_PAIRS", 20)
    with pytest.raises(ck.InputError, match="too many pairs; the limit is 20"):
        either(labels="cell_type")
    assert "Preparing" not in caplog.text


def test_types_of_species_that_are_not_aligned_make_no_pairs(quick, demo, monkeypatch):
    monkeypatch.setattr(annotations, "MAX_TYPE_PAIRS", 100)
    labels = {"human": "cell_type", "again": "cell_type", "mouse": "batch"}
    tables = {None: MAPS, "human:again": "same"}
    joint = quick({"again": demo["human"][1::4]}, tables, labels=labels, reference="mouse")
    assert set(ck.tl.matches(joint)["species"]) == set(labels)


@given(
    st.lists(
        st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), min_size=1, max_size=5
    )
)
def test_written_labels_read_back_and_start_no_formula(tmp_path_factory, labels):
    output.write_csv(
        pd.DataFrame({"label": labels, "n": -1.5}),
        path := tmp_path_factory.getbasetemp() / "labels.csv",
    )
    table = pd.read_csv(path, dtype={"label": str}, keep_default_na=False)
    assert np.all(table["n"] == -1.5)
    for written, label in zip(table["label"], labels, strict=True):
        assert written in (label, f"'{label}")
        assert written[0] not in "=@"


HITS = (
    "INS\tIns1\t90\t9\t1\t0\t1\t9\t1\t9\t1e-30\t99\nGCG\tGcg\t90\t9\t1\t0\t1\t9\t1\t9\t1e-30\t99\n"
)
EGGNOG = "#query\tseed\te\ts\teggNOG_OGs\tCOG_category\nINS\t1\t0\t9\tK1@1|root\tT\nIns1\t1\t0\t9\tK1@1|root\tT\n"
PARSERS = [
    (fasta.read_fasta, ">a GN=INS\nMKVLAAG\n>b\nMEEPQ\n"),
    (read_count_table, ",a,b\nINS,1,2\nGCG,3,4\n"),
    (read_gene_map, '1\ts\tCDS\t1\t9\t.\t+\t0\tgene_id "g"; protein_id "p";\n'),
    (
        read_gene_map,
        "##gff-version 3\n1\ts\tx\t1\t9\t.\t+\t.\tID=g;Name=G\n1\ts\tx\t1\t9\t.\t+\t.\tID=t;Parent=g\n",
    ),
    (read_gene_sets, "set\tabout\tINS\tGCG\n"),
    (read_gene_sets, EGGNOG),
    (
        lambda path: annotations.join_tables(pd.DataFrame(index=["a", "b"]), path, "atlas"),
        "cell,type\na,1\nb,x\n",
    ),
    (lambda path: ck.homology.read([path, path], genes=GENES), EGGNOG),
    *(
        (lambda path, genes=genes: ck.homology.read(path, genes=genes), sample)
        for genes in (GENES, None)
        for sample in (
            HITS,
            "# BLASTP\n# Fields: query id, subject id, evalue, bit score\nINS\tIns1\t0\t99\n",
            "# target name\nIns1 - INS - 1e-30 99\n",
            "gene,mouse gene,weight\nINS,Ins1,1\nGCG,Gcg,2\n",
            "species_a,gene_a,species_b,gene_b,bit_score\nhuman,INS,mouse,Ins1,9\n",
            "Orthogroup\th\tm\nOG0000001\tINS, GCG\tIns1\n",
            "DB Class Key\tCommon Organism Name\tSymbol\n1\thuman\tINS\n1\tmouse\tIns1\n",
        )
    ),
]
EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from([b"", *(bytes([b]) for b in b'\t\n\r,;"# >|@=-.0e\0\xff')]),
)


@pytest.mark.parametrize(("parse", "sample"), PARSERS, ids=map(str, range(len(PARSERS))))
@settings(max_examples=int(os.environ.get("CELLKIN_FUZZ", 40)))
@given(edits=st.lists(EDITS, min_size=1, max_size=4))
def test_damaged_file_gives_a_result_or_our_own_error(tmp_path_factory, parse, sample, edits):
    content = sample.encode()
    for where, cut, inserted in edits:
        place = int(where * len(content))
        content = content[:place] + inserted + content[place + cut :]
    (path := tmp_path_factory.getbasetemp() / "damaged.txt").write_bytes(content)
    try:
        outcome = parse(path)
    except ck.InputError as error:
        outcome = str(error)
    assert outcome is not None
