"""Run sc-samap with its defaults on a case folder, and save its graph for score.py.

Usage: python run_samap.py CASE RESULT.h5ad [--umap]     (Python 3.12, sc-samap==3.0.1)
"""

import sys
import time
from pathlib import Path

import anndata as ad
import pandas as pd
from samap import SAMAP

case, result = Path(sys.argv[1]), Path(sys.argv[2])
atlases = {path.stem: str(path) for path in sorted(case.glob("*.h5ad"))}

# SAMap keeps the cells in order, but renames those whose name is in two atlases.
cells = [cell for path in atlases.values() for cell in ad.read_h5ad(path, backed="r").obs_names]

start = time.perf_counter()
samap = SAMAP(atlases, f_maps=f"{case}/maps/", save_processed=False)
prepared = time.perf_counter()
samap.run(umap="--umap" in sys.argv)
print(f"Preparing atlases: done in {prepared - start:.2f} s")
print(f"Aligning: done in {time.perf_counter() - prepared:.2f} s")

joint = samap.samap.adata
obs = pd.DataFrame({"species": joint.obs["species"].to_numpy(), "cell": cells})
obs.index = obs.index.astype(str)
ad.AnnData(obs=obs, obsp={"connectivities": joint.obsp["connectivities"]}).write_h5ad(result)

if "--umap" in sys.argv:
    from samap.analysis import GenePairFinder

    start = time.perf_counter()
    GenePairFinder(samap, keys=dict.fromkeys(atlases, "cell_type")).find_all()
    print(f"Gene pairs: done in {time.perf_counter() - start:.2f} s")
