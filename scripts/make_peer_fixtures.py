"""Run the peers on the demo's atlases, and save what the tests compare cellkin with.

Usage: python scripts/make_peer_fixtures.py      (needs the `bench` extra, which installs the peers)
"""

import gzip
import sys
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benchmarks"))

from peers import HERE, measure, python_of  # noqa: E402

DEMO, DATA = ROOT / "src/cellkin/demo", ROOT / "tests/data"
MIN_CELLS, K = 20, 20
EVERY_NTH_GENE = 4


def write_case(case: Path) -> None:
    (case / "maps/humanmouse").mkdir(parents=True)
    for path in (DATA / "maps/humanmouse").iterdir():
        (case / "maps/humanmouse" / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    for path in DEMO.glob("*.h5ad"):
        (case / path.name).write_bytes(path.read_bytes())


def samap_type_scores(case: Path, out: Path) -> None:
    measure([python_of("samap"), HERE / "run_samap.py", case, out])
    graph = ad.read_h5ad(out).obsp["connectivities"]
    human, mouse = (
        pd.get_dummies(ad.read_h5ad(case / f"{name}.h5ad").obs["cell_type"], dtype=float)
        for name in ("human", "mouse")
    )
    human, mouse = (types.loc[:, types.sum() >= MIN_CELLS] for types in (human, mouse))
    n = len(human)
    forward = (human / human.sum()).T @ (graph[:n, n:] @ mouse.to_numpy())
    back = human.T @ (graph[n:, :n].T @ (mouse / mouse.sum()).to_numpy())
    scores = np.maximum(forward, back).set_axis(mouse.columns, axis=1) / K
    table = scores.rename_axis(index="type_a", columns="type_b").stack().rename("score")
    table.round(4).to_csv(DATA / "samap_type_scores.csv")


def triku_distances(case: Path, out: Path) -> None:
    measure([python_of("triku"), HERE / "run_triku.py", case / "human.h5ad", out])
    atlas = ad.read_h5ad(out)
    distances = atlas.var["triku_distance_uncorrected"][::EVERY_NTH_GENE]
    cells, neighbors = atlas.obsp["distances"].nonzero()
    np.savez_compressed(
        DATA / "triku_reference.npz",
        genes=distances.index.to_numpy(str),
        distances=distances.to_numpy(),
        neighbors=neighbors.astype(np.int16).reshape(len(set(cells)), -1),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_case(case := Path(folder) / "case")
        triku_distances(case, Path(folder) / "triku.h5ad")
        samap_type_scores(case, Path(folder) / "samap.h5ad")
