"""Score `project` on cells that were held out of a mapping, and time it against mapping anew.

Usage: python benchmarks/projection.py CASES [NAME...]
       python benchmarks/projection.py CASE --time

Half of each species' cells are held out in turn. The first figures are shares of cells.

mapped, projected  Cells of shared types whose label in the other species has their own truth.
own                The mapped cells that get the same label again when they are projected.
known, new         The median confidence of the held-out cells of the mapped types, and that of the
                   three largest types when each is left out of its species' mapped half altogether.

--time projects all of the first species' cells onto the case's result, as whole processes.
"""

import logging
import sys
import tempfile
from pathlib import Path

import anndata as ad
import cases
import numpy as np
import pandas as pd
from accuracy import markdown
from compare import map_command
from peers import CELLKIN, measure

import cellkin as ck

TYPES_LEFT_OUT = 3


def held_out(case: Path, atlases: dict[str, ad.AnnData], species: str) -> dict[str, float]:
    atlas, other = atlases[species], next(name for name in atlases if name != species)
    truth, half = (
        atlas.obs["truth"].astype(object),
        np.random.default_rng(0).random(len(atlas)) < 0.5,
    )
    shared = truth.isin(atlases[other].obs["truth"].dropna()).to_numpy()

    def mapped(cells: np.ndarray) -> ad.AnnData:
        pair = {species: atlas[cells], other: atlases[other]}
        return ck.tl.align(pair, case / "maps", labels="truth", graph_only=True)

    def projected(joint: ad.AnnData, cells: np.ndarray) -> pd.DataFrame:
        return ck.tl.project(joint, {species: atlas[cells]}).obs

    def accuracy(table: pd.DataFrame, cells: np.ndarray) -> float:
        return (table["predicted"].to_numpy(object) == truth[cells].to_numpy())[
            shared[cells]
        ].mean()

    joint = mapped(half)
    own, new = ck.tl.transfer_labels(joint).query("species == @species"), projected(joint, ~half)
    again = projected(joint, half)["predicted"].to_numpy(object)
    largest = (truth.eq(name).to_numpy() for name in truth.value_counts().index[:TYPES_LEFT_OUT])
    novel = [projected(mapped(half & ~cells), cells)["confidence"].median() for cells in largest]
    return {
        "mapped": accuracy(own, half),
        "projected": accuracy(new, ~half),
        "own": (again == own["predicted"].to_numpy(object)).mean(),
        "known": new["confidence"][shared[~half]].median(),
    } | {f"new {number}": value for number, value in enumerate(novel, 1)}


def timed(case: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        out, first = Path(folder), min(case.glob("*.h5ad"))
        for name, options in {"map": [], "map --graph-only": ["--graph-only"]}.items():
            run = measure(map_command(case, out / name, ["--labels", "cell_type", *options]))
            print(f"{name}: {run.seconds:.1f} s, {run.peak_gb:.1f} GB")
        result = out / "map/result.h5ad"
        run = measure([*CELLKIN, "project", result, f"{first.stem}={first}", "-o", out / "new"])
        print(f"project: {run.seconds:.1f} s, {run.peak_gb:.1f} GB", run.stages)
        joint = ad.read_h5ad(result, backed="r")
        size = joint.varm["projection"].nbytes + joint.obsm["in_sample"].nbytes
        print(f"models: {size / 1e6 / joint.obs['species'].nunique():.1f} MB a species")


if __name__ == "__main__":
    logging.getLogger("cellkin").setLevel(logging.ERROR)
    if "--time" in sys.argv:
        timed(Path(sys.argv[1]))
    else:
        rows = {
            f"{case.name}, {species}": held_out(case, atlases, species)
            for case in cases.find(Path(sys.argv[1]), sys.argv[2:])
            for atlases in [cases.read(case)]
            for species in atlases
        }
        print(markdown(pd.DataFrame(rows).T))
