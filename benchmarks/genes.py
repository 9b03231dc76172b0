"""Gene selection beside triku 2.2.0: speed on the same graph, bias on shuffled cells, and quality.

Usage: python benchmarks/genes.py ATLAS.h5ad... [--quality]

--quality needs obs["truth"]. It compares selections of 500 and 2,000 genes by the accuracy of a
vote among 15 neighbours, and by the agreement (ARI) of Leiden clusters, as means over five seeds.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from peers import HERE, measure, python_of
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import cellkin as ck


def timed(atlas: sc.AnnData) -> float:
    start = time.perf_counter()
    ck.pp.triku(atlas)
    return time.perf_counter() - start


def bias(atlas: sc.AnnData) -> str:
    """With the cells shuffled against the graph, and with each gene shuffled before the graph is made."""
    rng = np.random.default_rng(1)
    moved = sc.AnnData(
        atlas.X[rng.permutation(atlas.n_obs)], obsp={"distances": atlas.obsp["distances"]}
    )
    ck.pp.triku(moved)
    common = np.ravel((moved.X > 0).mean(axis=0)) > 0.5
    noise = atlas.X.tocsc()
    for gene in range(atlas.n_vars):
        cells = noise.indices[noise.indptr[gene] : noise.indptr[gene + 1]]
        cells[:] = rng.choice(atlas.n_obs, len(cells), replace=False)
    ck.pp.triku(noise := sc.AnnData(noise.tocsr()))
    return (
        f"shuffled: median distance {moved.var['triku_distance_uncorrected'][common].median():.3f}, "
        f"p < 0.05 for {(moved.var['triku_p_value'] < 0.05).mean():.1%}; "
        f"structureless with its own graph: {(noise.var['triku_p_value'] < 0.05).mean():.1%}"
    )


def quality(logs: sc.AnnData, genes: pd.Index) -> dict[str, float]:
    chosen = sc.AnnData(logs[:, genes].X)
    truth = logs.obs["truth"].cat.codes.to_numpy()
    sc.pp.pca(chosen, 30)
    near = NearestNeighbors(n_neighbors=15).fit(chosen.obsm["X_pca"]).kneighbors()[1]
    votes = [np.bincount(labels).argmax() for labels in truth[near]]
    sc.pp.neighbors(chosen, 15)
    agreement = []
    for seed in range(5):
        sc.tl.leiden(chosen, flavor="igraph", n_iterations=2, random_state=seed)
        agreement.append(adjusted_rand_score(truth, chosen.obs["leiden"]))
    return {"vote": np.mean(votes == truth), "leiden": np.mean(agreement)}


def compare_quality(counts: sc.AnnData, logs: sc.AnnData, scores: dict[str, pd.Series]) -> None:
    sc.pp.highly_variable_genes(counts, flavor="seurat_v3", n_top_genes=2000)
    scores["seurat_v3"] = counts.var["variances_norm"]
    sc.experimental.pp.highly_variable_genes(counts, n_top_genes=2000)
    scores["Pearson residuals"] = counts.var["residual_variances"]
    rows = {
        (n, name): quality(logs, score.nlargest(n).index)
        for n in (500, 2000)
        for name, score in scores.items()
    }
    print(pd.DataFrame(rows).T.round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlases", nargs="+", type=Path)
    parser.add_argument("--quality", action="store_true")
    args = parser.parse_args()
    for path in args.atlases:
        atlases, scores = {}, {}
        for kind, flags in (("counts", []), ("log", ["--log"])):
            with tempfile.TemporaryDirectory() as scratch:
                saved = Path(scratch) / "peer.h5ad"
                run = measure([python_of("triku"), HERE / "run_triku.py", path, saved, *flags])
                atlases[kind] = atlas = sc.io.read_h5ad(saved)
            peer = float(run.output.splitlines()[-1].removesuffix(" s"))
            scores[f"triku 2.2.0, {kind}"] = atlas.var["triku_distance"].copy()
            first, own = timed(atlas), np.median([timed(atlas) for _ in range(3)])
            scores[f"cellkin, {kind}"] = atlas.var["triku_score"]
            print(f"{path}, {kind}: triku {peer:.2f} s, cellkin {own:.3f} s ({peer / own:.0f}x)")
            print(f"  first call {first:.2f} s; {bias(atlas)}", flush=True)
        if args.quality:
            compare_quality(atlases["counts"], atlases["log"], scores)


if __name__ == "__main__":
    main()
