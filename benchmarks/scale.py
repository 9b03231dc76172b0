"""Large atlases: time and memory against cells, and what approximation costs.

Usage: python benchmarks/scale.py growth PLOT.png CASE...     (make_case.py --cells makes the cases)
       python benchmarks/scale.py kernels ATLAS.h5ad          (approximate neighbours, and triku on them)
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
from compare import map_command
from peers import measure

import cellkin as ck
from cellkin.core.compute.blocks import multiply_blocks, take
from cellkin.core.compute.matrices import graph_of, unit_rows
from cellkin.core.compute.neighbors import approximate, nearest
from cellkin.core.compute.pca import principal_components
from cellkin.core.compute.threads import use_threads
from cellkin.io.atlas.reading import AtlasOptions, read_atlas


def growth(plot: str, *cases: str) -> None:
    points = []
    for case in map(Path, cases):
        with tempfile.TemporaryDirectory() as out:
            run = measure(map_command(case, Path(out), ["--graph-only"]))
        cells = int(re.search(r"(\d+) cells", run.output)[1])
        points.append((cells, run.seconds, run.peak_gb))
        estimate = re.search(r"about ([\d.]+) GB", run.output)[1]
        print(
            f"{cells}: {run.seconds:.1f} s, {run.peak_gb:.2f} GB (estimated {estimate})",
            run.stages,
            flush=True,
        )
    cells, *figures = zip(*points, strict=True)
    figure, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
    for ax, values, name in zip(axes, figures, ("seconds", "peak memory (GB)"), strict=True):
        ax.plot(np.array(cells) / 1000, values, "o-", color="#0072B2")
        ax.set(xlabel="thousands of simulated cells per species", ylabel=name, xlim=0, ylim=0)
    figure.savefig(plot, dpi=110)


def kernels(path: str) -> None:
    expression, rng = read_atlas(path, path, AtlasOptions()).expression, np.random.default_rng(0)
    with use_threads(None):
        loadings = principal_components(
            take(expression, np.arange(10_000)).tocsc(), 50, rng, steps=3
        ).loadings
        coordinates = multiply_blocks(expression, loadings)
        vectors = unit_rows(coordinates - coordinates.mean(axis=0))
        start = time.perf_counter()
        found = approximate(vectors, 20, np.random.default_rng(0))
        seconds = time.perf_counter() - start
        exact = nearest(vectors[::100].copy(), vectors, 20).cells
    recall = (found[::100, :, None] == exact[:, None]).any(axis=1).mean()
    print(f"neighbours of {len(vectors)} cells: {seconds:.1f} s, recall {recall:.3f}")
    atlas = ad.read_h5ad(path, backed="r")
    atlas.obsp["distances"] = graph_of(found, 1.0, len(found))
    start = time.perf_counter()
    ck.pp.triku(atlas)
    print(f"triku: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
