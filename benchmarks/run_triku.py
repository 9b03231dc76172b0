"""Time triku 2.2.0 on an atlas, and save the atlas with the graph it used and its distances.

Usage: python run_triku.py ATLAS.h5ad RESULT.h5ad [--log]     (peers.py lists its environment)
"""

import sys
import time

import scanpy as sc
import triku

atlas = sc.read_h5ad(sys.argv[1])
sc.pp.filter_genes(atlas, min_cells=3)
counts = atlas.X.copy()
sc.pp.normalize_total(atlas)
sc.pp.log1p(atlas)
sc.pp.pca(atlas, n_comps=30)
sc.pp.neighbors(atlas, metric="cosine", n_neighbors=int(0.5 * atlas.n_obs**0.5))
if "--log" not in sys.argv:
    atlas.X = counts
    del atlas.uns["log1p"]

start = time.perf_counter()
triku.tl.triku(atlas, use_raw=False, verbose="error")
print(f"{time.perf_counter() - start:.2f} s")
atlas.write_h5ad(sys.argv[2])
