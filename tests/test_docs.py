"""The manual's code runs, and shows what the manual says."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import scanpy as sc
from Bio.Data.CodonTable import standard_dna_table
from conftest import DEMO

import cellkin as ck
from cellkin.homology.formats.fasta import read_fasta

ROOT = Path(__file__).parents[1]
CODON = {letter: codon for codon, letter in standard_dna_table.forward_table.items()}


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_tutorial_runs_and_says_what_it_claims(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("tutorial.md", "python")), names := {})
    verdicts = names["matches"].query("species == 'human'").set_index("type")["verdict"]
    assert list(verdicts[["acinar", "beta", "epsilon"]]) == [
        "no counterpart",
        "one match",
        "uncertain",
    ]
    assert names["pairs"]["symbol_a"][0] == "INS"
    assert set(names["programs"].query("type == 'acinar'")["found_in"]) == {"human only"}
    assert names["in_beta"].query("group == 'PRLR'")["specific_difference"].item() < -5
    assert (tmp_path / "report/report.html").exists()
    drawn = {path.name for path in tmp_path.glob("*.png")}
    assert drawn == {path.name for path in (ROOT / "docs/tutorial").iterdir()}


def test_examples_of_the_other_pages_run(joint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = blocks("differences.md", "python") + blocks("report.md", "python")
    exec("".join(code), names := {"ck": ck, "sc": sc, "joint": joint.copy()})
    assert "INS" in names["shared"].uns["rank_genes_groups"]["names"]["beta"][:3]
    assert (tmp_path / "islets.pdf").exists()


@pytest.fixture
def users_files(demo, small, homology, tmp_path, monkeypatch):
    """The files that the recipes start from, all made of the demo's two species."""
    monkeypatch.chdir(tmp_path)
    human, mouse = demo["human"].copy(), small["mouse"]
    order = {"ductal": 0.1, "alpha": 0.5, "beta": 0.9}
    human.obs["pseudotime"] = human.obs["cell_type"].astype(object).map(order)
    human.write_h5ad("human.h5ad")
    human[human.obs["cell_type"] == "beta"].copy().write_h5ad("sorted.h5ad")
    shutil.copy(DEMO / "human.fa.gz", "human.fa.gz")
    for start, name in enumerate(["mouse", "rat", "pig", "dog", "new_sample"]):
        demo["mouse"][start::3].copy().write_h5ad(f"{name}.h5ad")
        shutil.copy(DEMO / "mouse.fa.gz", f"{name}.fa.gz")

    proteins = {name: read_fasta(DEMO / f"{name}.fa.gz") for name in demo}
    genes = {gene: f"TRINITY_DN{n}_c0_g1" for n, gene in enumerate(mouse.var_names)}
    newt = mouse.copy()
    newt.var_names = list(genes.values())
    del newt.obs["cell_type"]
    newt.write_h5ad("newt.h5ad")
    records = dict(zip(proteins["mouse"].names["symbol"], proteins["mouse"].sequences, strict=True))
    Path("Trinity.fasta").write_text(
        "".join(
            f">{genes[gene]}_i1\n{''.join(CODON.get(letter, 'NNN') for letter in protein)}\n"
            for gene, protein in records.items()
            if gene in genes
        )
    )
    best = homology.sort_values("bit_score").drop_duplicates("gene_a", keep="last")
    ids = {name: dict(own.names[["symbol", "id"]].to_numpy()) for name, own in proteins.items()}
    groups = pd.DataFrame(
        {
            own: best[f"gene_{end}"].astype(str).map(ids[own])
            for own, end in zip(ids, "ab", strict=True)
        }
    ).dropna()
    groups = (
        groups.groupby("mouse", as_index=False).agg(", ".join).set_axis(["Mmus", "Hsap"], axis=1)
    )
    groups.rename(index="OG{:07}".format).to_csv(
        "Orthogroups.tsv", sep="\t", index_label="Orthogroup"
    )


@pytest.mark.usefixtures("users_files")
def test_recipes(cellkin, demo):
    for command in blocks("recipes.md", "sh"):
        status, _, err = cellkin(*shlex.split(command.replace("\\\n", " "))[1:])
        assert status == 0, err
    truth = demo["mouse"].obs["cell_type"].astype(str)
    outputs = {
        "newt-out": "newt",
        "orthofinder-out": "mouse",
        "five-out": "dog",
        "projected": "mouse",
    }
    for folder, species in outputs.items():
        cells = pd.read_csv(f"{folder}/cells.csv").set_index("cell")
        cells = cells[cells["species"] == species]
        assert (cells["predicted"] == truth[cells.index]).mean() > 0.75, folder
    assert pd.read_csv("five-out/families.csv").query("type == 'beta'")["n_species"].eq(5).all()

    exec("".join(blocks("recipes.md", "python")), names := {})
    assert names["votes"].idxmax() == "beta"
    times = names["times"].query("species == 'mouse'").set_index("cell")["predicted"]
    assert list(times.groupby(truth).median()[["ductal", "beta"]]) == pytest.approx(
        [0.1, 0.9], abs=0.1
    )

    if not shutil.which("Rscript") or run_r("library(hdf5r); library(Matrix)").returncode:
        pytest.skip("R, with hdf5r and Matrix, is not installed")
    (code,), result = blocks("recipes.md", "r"), sc.io.read_h5ad("five-out/result.h5ad")
    printed = run_r(code + "cat(dim(space), sum(graph[1, ]))").stdout.split()
    expected = [*result.obsm["X_joint"].shape, result.obsp["stitched"][0].sum()]
    assert list(map(float, printed)) == pytest.approx(expected, rel=1e-4)


def run_r(code):
    return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=False)


def test_reference_pages_are_current():
    script = ROOT / "scripts/make_reference_pages.py"
    for path, text in runpy.run_path(script)["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, f"Run {script.name}"
