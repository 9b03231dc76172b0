"""Running where users run it, and as they type it."""

import io
import shutil
import sys
from pathlib import Path

import anndata as ad
import pandas as pd
import pytest
from conftest import DATA, DEMO, MAPS
from numba.core import caching

import cellkin as ck
from cellkin.core.compute.threads import kernel

RESULT = DATA / "result_v1.h5ad"


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(lambda number: number + 1)(1) == 2


def test_a_console_without_greek_and_a_tilde_in_the_output(cellkin, tmp_path, monkeypatch):
    result = ad.read_h5ad(RESULT)
    result.obs["cell_type"] = result.obs["cell_type"].cat.rename_categories({"beta": "γδ T cell"})
    result.write_h5ad(tmp_path / "result.h5ad")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert cellkin("report", "result.h5ad", "--out=~/res")[0] == 0
    console.flush()
    assert b"\\u03b3\\u03b4 T cell" in console.buffer.getvalue()
    assert ((tmp_path / "res/report.html").exists(), Path("~").exists()) == (True, False)


def test_an_output_folder_inside_the_homology_folder_is_not_read(cellkin, small_files, tmp_path):
    maps = shutil.copytree(MAPS, tmp_path / "maps")
    command = "map", *small_files, "--homology", maps, "-o", maps / "out"
    assert cellkin(*command)[0] == 0
    status, _, err = cellkin(*command, "--graph-only")
    assert (status, ".csv" in err) == (0, False)
    assert [path.name for path in (maps / "out").glob("[!.]*")] == ["result.h5ad"]


@pytest.mark.parametrize(
    "option",
    ["--batch batch --batch cell_type", "--k 5 --k 6", "--labels human=a --labels human=b"],
)
def test_an_option_of_one_value_cannot_be_given_twice(cellkin, small_files, tmp_path, option):
    status, _, err = cellkin(
        "map", *small_files, "--homology", MAPS, "-o", tmp_path, *option.split()
    )
    assert (status, f"{option.split()[0]} is given" in err) == (2, True)


def test_options_of_files_add_up(cellkin, small, small_files, tmp_path):
    options = []
    for half in (0, 1):
        small["mouse"].obs[half::2].assign(lane=half).to_csv(tmp_path / f"{half}.csv")
        (tmp_path / f"{half}.gmt").write_text(f"set{half}\t\tCHGA\tCHGB\tSCG2\tSCG5\n")
        options += ["--obs", f"mouse={tmp_path}/{half}.csv"]
    assert (
        cellkin("map", *small_files, "--homology", MAPS, "--graph-only", "-o", tmp_path, *options)[
            0
        ]
        == 0
    )
    sets = (f"--gene-sets={tmp_path}/{half}.gmt" for half in (0, 1))
    assert (
        cellkin("report", tmp_path / "result.h5ad", "-o", tmp_path, "--labels", "cell_type", *sets)[
            0
        ]
        == 0
    )
    assert set(pd.read_csv(tmp_path / "enrichment.csv")["gene_set"]) == {"set0", "set1"}
    assert ad.read_h5ad(tmp_path / "result.h5ad").obs["lane"].count() == small["mouse"].n_obs
    status, _, err = cellkin("report", tmp_path / "result.h5ad", "-o", tmp_path, "--labels", "lane")
    assert (status, "'human' has no labels in 'lane', so its clusters" in err) == (0, True)


def test_a_result_with_a_species_dropped_or_renamed(joint):
    human = joint[joint.obs["species"] == "human"]
    assert set(ck.tl.markers(human)["species"]) == {"human"}
    renamed = joint.copy()
    renamed.obs["species"] = renamed.obs["species"].cat.rename_categories({"mouse": "Mus"})
    for result, message in ((human, "no two aligned species"), (renamed, "'Mus' has been renamed")):
        for analysis in (ck.tl.matches, ck.tl.transfer_labels, ck.tl.gene_pairs, ck.pl.sankey):
            with pytest.raises(ck.InputError, match=message):
                analysis(result)


def test_select_does_not_replace_an_atlas_but_does_its_own_table(cellkin, small_files, tmp_path):
    other, atlas = shutil.copy(DEMO / "mouse.h5ad", tmp_path), small_files[0].split("=")[1]
    assert "is in the way" in cellkin("select", atlas, "-o", other)[2]
    assert [cellkin("select", atlas, "-o", tmp_path / "genes.csv")[0] for _ in range(2)] == [0, 0]


def test_a_result_that_windows_cannot_replace_stops_the_run_at_once(
    quick, tmp_path, monkeypatch, caplog
):
    first, real = quick(out=tmp_path / "result.h5ad"), Path.replace

    def replace(source, target):
        if first.file.is_open and target == tmp_path / "result.h5ad":
            raise PermissionError
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    caplog.clear()
    with (
        caplog.at_level("INFO", "cellkin"),
        pytest.raises(ck.InputError, match=r"joint.file.close\(\)"),
    ):
        quick(out=tmp_path / "result.h5ad")
    assert "Reading" not in caplog.text
    first.file.close()
    assert quick(out=tmp_path / "result.h5ad").n_obs == first.n_obs
