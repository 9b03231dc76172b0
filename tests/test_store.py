"""cellkin replaces and deletes only its own files, and reuses only what is current."""

import anndata as ad
import h5py
import numpy as np
import pytest
from conftest import DEMO, MAPS
from test_search import few, write_fasta  # noqa: F401

import cellkin as ck
from cellkin.homology.search import engines
from cellkin.io.store import cache


@pytest.fixture
def fastas(few, tmp_path):  # noqa: F811
    return {name: write_fasta(tmp_path / f"{name}.fa", records) for name, records in few.items()}


def test_stale_entries_go_and_the_users_files_stay(quick, tmp_path):
    quick(cache=tmp_path)
    first = set((tmp_path / ".cache").iterdir())
    mine = {tmp_path / ".cache" / name for name in ("my_embedding.npz", "cellkin-pair-mine.npz")}
    for path in mine:
        np.savez(path, values=np.arange(3))
    quick(cache=tmp_path, rng=1)
    left = set((tmp_path / ".cache").iterdir())
    assert (len(first), left & first, len(left - mine), mine <= left) == (3, set(), 3, True)


def test_keys_cover_the_code_and_the_programs_version(fastas, tmp_path, monkeypatch, caplog):
    def reused():
        caplog.clear()
        with caplog.at_level("INFO", "cellkin"):
            ck.homology.search(fastas, out=tmp_path / "maps")
        return "reusing" in caplog.text

    assert [reused(), reused()] == [False, True]
    monkeypatch.setattr(engines, "version", lambda _: "next")
    assert [reused(), reused()] == [False, True]
    (tmp_path / "code.py").write_text("changed = True")
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    monkeypatch.setattr(cache, "code_digest", cache.code_digest.__wrapped__)
    assert [reused(), reused()] == [False, True]
    (tmp_path / "code.py").write_text("changed = False")
    assert not reused()


def test_the_users_own_blast_table_is_not_replaced(cellkin, fastas, tmp_path):
    (table := tmp_path / "maps/humanmouse/human_to_mouse.txt").parent.mkdir(parents=True)
    table.write_text("a week of BLAST")
    given = (f"{name}={path}" for name, path in fastas.items())
    status, _, err = cellkin("homology", *given, "-o", tmp_path / "maps")
    assert (status, "is in the way" in err, "Searching" in err) == (2, True, False)
    assert table.read_text() == "a week of BLAST"


def test_a_second_run_leaves_nothing_of_the_first(cellkin, small_files, tmp_path):
    command = "map", *small_files, "--homology", MAPS, "-o", tmp_path
    assert cellkin(*command)[0] == 0
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "families.csv").write_text("edited by hand")
    status, _, err = cellkin(*command)
    assert (status, "families.csv is in the way" in err) == (2, True)
    assert cellkin(*command, "--graph-only")[0] == 0
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "result.h5ad",
        "notes.txt",
        "families.csv",
    }


@pytest.mark.parametrize("name", ["head_to_tail", "a.b/c"])
def test_any_name_of_a_species_survives_the_search_and_its_tables(fastas, tmp_path, name):
    found = ck.homology.search({name: fastas["human"], "to": fastas["mouse"]}, out=tmp_path / "m")
    for table in (found, ck.homology.read(tmp_path / "m")):
        assert {*table["species_a"], *table["species_b"]} == {name, "to"}


def test_no_hdf5_file_stays_open_after_an_error(small, tmp_path):
    small["human"].copy().write_h5ad(path := tmp_path / "human.h5ad")
    atlases = {"human": path, "mouse": small["mouse"]}
    for call in (lambda: ck.tl.align(atlases, MAPS, labels="absent"), lambda: ck.tl.matches(path)):
        with pytest.raises(ck.InputError) as kept:
            call()
        with h5py.File(path, "r+"):  # refused while the error's frames hold the file open
            assert kept.value


def test_an_atlas_is_not_replaced_by_a_result(quick, tmp_path):
    (path := tmp_path / "atlas.h5ad").write_bytes((DEMO / "human.h5ad").read_bytes())
    with pytest.raises(ck.InputError, match="is in the way"):
        quick(out=path)
    assert "cellkin" not in ad.read_h5ad(path).uns
