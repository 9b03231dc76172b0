"""Our neighbour search and UMAP beside faiss and umap-learn, in time and quality.

Usage: python benchmarks/libraries.py neighbors ATLAS.h5ad CELLS...
       python benchmarks/libraries.py umap CASE...

neighbors  The 20 nearest by cosine on 50 PCs, among the first CELLS cells. Recall is against an exact
           search. faiss's indexes are built and searched at the first setting that is as good as ours.
umap       Both lay out the same stitched graph. `edges` is the share of each cell's 15 nearest in the
           layout that are within two steps in the graph, and `labels` the share that have its label.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cases
import numpy as np
from sklearn.neighbors import NearestNeighbors

import cellkin as ck
from cellkin.core.compute import neighbors as own
from cellkin.core.compute.blocks import multiply_blocks, take
from cellkin.core.compute.matrices import unit_rows
from cellkin.core.compute.pca import principal_components
from cellkin.core.compute.threads import use_threads
from cellkin.core.compute.umap import umap as own_umap
from cellkin.io.atlas.reading import AtlasOptions, read_atlas

K, PCS, TRIALS = 20, 50, 2000


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def compare_searches(coordinates: np.ndarray) -> None:
    import faiss

    vectors = unit_rows(coordinates := coordinates - coordinates.mean(axis=0))
    some = np.random.default_rng(0).choice(len(vectors), TRIALS, replace=False)
    exact = own.nearest(vectors[some], vectors, K).cells

    def recall(found: np.ndarray) -> float:
        return (found[:, :, None] == exact[:, None]).any(axis=1).mean()

    with use_threads(None):
        found, seconds = timed(own.own_neighbors, coordinates, K)
    print(
        f"{len(vectors)} cells, cellkin: {seconds:.2f} s, recall {(bar := recall(found[some])):.3f}"
    )
    kinds = {f"IVF{int(len(vectors) ** 0.5)},Flat": "nprobe", "HNSW16": "efSearch"}
    for kind, knob in ({"Flat": ""} if len(vectors) <= own.MAX_EXACT else kinds).items():
        index = faiss.index_factory(PCS, kind, faiss.METRIC_INNER_PRODUCT)
        building = timed(index.train, vectors)[1] + timed(index.add, vectors)[1]
        for value in np.unique(np.geomspace(2, 512, 33).astype(int)) if knob else ():
            faiss.ParameterSpace().set_index_parameter(index, knob, int(value))
            if recall(index.search(vectors[some], K)[1]) >= bar - 0.005:
                break
        (_, found), seconds = timed(index.search, vectors, K)
        print(f"  faiss {kind}: {building + seconds:.2f} s, recall {recall(found[some]):.3f}")


def neighbors(path: str, *sizes: str) -> None:
    expression, rng = read_atlas(path, path, AtlasOptions()).expression, np.random.default_rng(0)
    pcs = principal_components(take(expression, np.arange(10_000)).tocsc(), PCS, rng, steps=3)
    coordinates = multiply_blocks(expression, pcs.loadings)
    own.approximate(unit_rows(coordinates[:TRIALS]), K, rng)  # compiles
    for size in sizes:
        compare_searches(coordinates[: int(size)])


def umap(*folders: str) -> None:
    import scanpy as sc

    for case in map(Path, folders):
        joint = ck.tl.align(cases.read(case), case / "maps")
        graph, labels = joint.obsp["stitched"], joint.obs["cell_type"].cat.codes.to_numpy()
        layouts = {"cellkin": timed(own_umap, graph, np.random.default_rng(0))}
        for name in ("umap-learn, first call", "umap-learn")[case != Path(folders[0]) :]:
            seconds = timed(sc.tl.umap, joint, maxiter=200)[1]
            layouts[name] = joint.obsm["X_umap"], seconds
        some = np.random.default_rng(0).permutation(joint.n_obs)[:TRIALS]
        links = joint.obsp["connectivities"]
        reach = (links[some] + links[some] @ links).toarray() > 0
        for name, (spots, seconds) in layouts.items():
            near = NearestNeighbors(n_neighbors=15).fit(spots).kneighbors()[1][some]
            print(
                f"{case.name}, {name}: {seconds:.2f} s,",
                f"edges {np.take_along_axis(reach, near, 1).mean():.3f},",
                f"labels {(labels[near] == labels[some, None]).mean():.3f}",
                flush=True,
            )


if __name__ == "__main__":
    {"neighbors": neighbors, "umap": umap}[sys.argv[1]](*sys.argv[2:])
