import re
import sys
from types import SimpleNamespace

import anndata as ad
import pandas as pd
import pytest
from conftest import MAPS, graph_gap

import cellkin as ck
from cellkin import progress


def test_demo(cellkin, tmp_path):
    status, out, err = cellkin("demo", "-o", tmp_path)
    assert status == 0
    assert "Aligning: done" in err
    assert any(
        line.split()[:2] == ["human", "beta"] and line.count("beta") > 1
        for line in out.splitlines()
    )
    scores = pd.read_csv(tmp_path / "type_scores.csv").query("type_a == 'alpha'")
    assert scores.nlargest(1, "score")["type_b"].item() == "alpha"
    assert "X_umap" in ad.read_h5ad(tmp_path / "result.h5ad").obsm


def test_graph_only_writes_what_the_api_returns(cellkin, small_files, baseline, tmp_path):
    assert cellkin("map", *small_files, "--homology", MAPS, "--graph-only", "-o", tmp_path)[0] == 0
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["result.h5ad"]
    assert graph_gap(ad.read_h5ad(tmp_path / "result.h5ad"), baseline) == 0


@pytest.mark.parametrize(
    "option",
    [
        "--k 7",
        "--iterations 1",
        "--resolution 0.5",
        "--neighborhoods batch",
        "--neighborhoods mouse=cell_type",
        "--seed 1",
        "--sample-size 120",
        "--preset paper",
        "--batch batch",
        "--features triku",
        "--evalue 1e-80",
    ],
)
def test_option_changes_the_graph(cellkin, small_files, baseline, tmp_path, option):
    status, *_ = cellkin(
        "map", *small_files, "--homology", MAPS, "--graph-only", "-o", tmp_path, *option.split()
    )
    assert status == 0
    assert graph_gap(ad.read_h5ad(tmp_path / "result.h5ad"), baseline) > 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("fish=absent.h5ad", "absent.h5ad does not exist"),
        ("human=again.h5ad", "'human' is given twice"),
        ("atlas.h5ad", "SPECIES=ATLAS"),
        ("--labels celltype", "Nearest names: 'cell_type'"),
        ("--labels rat=cell_type", "No species 'rat'"),
        ("--layer spliced", "No layer 'spliced'"),
        ("--neighborhoods leiden", "No column 'leiden'"),
        ("--preset fast", "No preset 'fast'"),
        ("--k 0", "--k must be"),
        ("--seed -1", "--seed must be"),
        ("--threads 0", "--threads must be"),
        ("--resolution nan", "--resolution must be"),
        ("--evalue 0", "raise --evalue"),
        ("--homology absent", "absent does not exist"),
    ],
)
def test_bad_input_stops_before_the_work(cellkin, small_files, tmp_path, option, message):
    status, _, err = cellkin(
        "map", *small_files, "--homology", MAPS, "-o", tmp_path / "out", *option.split()
    )
    assert status == 2
    assert message in err
    assert "Preparing" not in err
    assert not (tmp_path / "out").exists()


def test_reading_a_large_result_shows_the_time_left(joint, monkeypatch, caplog):
    monkeypatch.setattr("cellkin.tl.comparison.CELLS_PER_BLOCK", 100)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with caplog.at_level("INFO", "cellkin"):
        ck.tl.markers(joint, "cell_type")
    assert re.search(r"Reading the result's 'mouse' cells: \d+% done", caplog.text)


def test_slow_work_shows_the_time_left(monkeypatch, caplog, capsys):
    clock = iter(range(0, 10_000, 6))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with caplog.at_level("INFO", "cellkin"):
        assert list(progress.tracked("abcde", "Work", 5)) == list("abcde")
    assert caplog.messages == ["Work: 20% done, about 24 s left", "Work: 60% done, about 12 s left"]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(progress.tracked("abcde", "Work", 5))
    assert re.search(r"Work: +20%\|.*left", capsys.readouterr().err)
