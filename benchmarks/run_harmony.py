"""The usual alternative to SAMap: Harmony on one-to-one orthologs. Two species.

Usage: python run_harmony.py CASE RESULT.h5ad     (needs scanpy and harmonypy)
"""

import sys
from pathlib import Path

import anndata as ad
import harmonypy
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

case, result = Path(sys.argv[1]), Path(sys.argv[2])
atlases = {path.stem: ad.read_h5ad(path) for path in sorted(case.glob("*.h5ad"))}
a, b = atlases

hits = pd.read_table(case / f"maps/{a}{b}/{a}_to_{b}.txt", header=None, keep_default_na=False)
hits = hits[hits[0].isin(atlases[a].var_names) & hits[1].isin(atlases[b].var_names)]
hits = hits.sort_values(11, ascending=False)
orthologs = hits[~hits.duplicated(0) & ~hits.duplicated(1)]

for column, (species, atlas) in enumerate(atlases.items()):
    sc.pp.normalize_total(atlas, target_sum=1e4)
    sc.pp.log1p(atlas)
    counts = atlas[:, orthologs[column].to_numpy()].X
    atlases[species] = ad.AnnData(
        counts, obs=pd.DataFrame({"cell": atlas.obs_names}, atlas.obs_names)
    )
joint = ad.concat(atlases, label="species", index_unique="-")
sc.pp.highly_variable_genes(joint, n_top_genes=2000, batch_key="species", subset=True)
sc.pp.scale(joint, max_value=10)
sc.pp.pca(joint, n_comps=30)
corrected = np.asarray(harmonypy.run_harmony(joint.obsm["X_pca"], joint.obs, "species").Z_corr)

first, second = np.split(corrected, [atlases[a].n_obs])
forward, back = (
    NearestNeighbors(n_neighbors=20, metric="cosine").fit(reference).kneighbors_graph(query)
    for query, reference in [(first, second), (second, first)]
)
graph = sparse.bmat([[None, forward], [back, None]], format="csr")
ad.AnnData(obs=joint.obs, obsp={"connectivities": graph}).write_h5ad(result)
