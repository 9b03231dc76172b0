"""What the peers that need one-to-one orthologs share. Each pair of species is run on its own."""

import sys
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

K = 20


def read_atlases(case: Path) -> dict[str, ad.AnnData]:
    return {path.stem: ad.read_h5ad(path) for path in sorted(case.glob("*.h5ad"))}


def pair_on_orthologs(case: Path, atlases: dict[str, ad.AnnData], a: str, b: str) -> ad.AnnData:
    """Both species' counts of the genes that are each other's best hit; obs["total"] is over all genes."""
    hits = pd.read_table(case / f"maps/{a}{b}/{a}_to_{b}.txt", header=None, keep_default_na=False)
    hits = hits[hits[0].isin(atlases[a].var_names) & hits[1].isin(atlases[b].var_names)]
    hits = hits.sort_values(11, ascending=False, kind="stable")
    hits = hits[~hits.duplicated(0) & ~hits.duplicated(1)]
    parts = {}
    for column, name in enumerate((a, b)):
        atlas = atlases[name]
        obs = atlas.obs[["cell_type"]].assign(total=np.asarray(atlas.X.sum(axis=1)).ravel())
        parts[name] = ad.AnnData(atlas[:, hits[column].to_numpy()].X.copy(), obs=obs)
    return ad.concat(parts, label="species", index_unique="-")


def log_normalize(pair: ad.AnnData) -> None:
    pair.X = (sparse.diags(1e4 / pair.obs["total"].to_numpy()) @ pair.X).log1p().tocsr()


def save_graph(embed: Callable[[ad.AnnData], np.ndarray]) -> None:
    """Embed each pair of the case in argv, and save every cell's nearest cells for score.py.

    With two species, the embedding is saved too, for embedding.py.
    """
    case, result = Path(sys.argv[1]), Path(sys.argv[2])
    atlases, blocks = read_atlases(case), {}
    for a, b in combinations(atlases, 2):
        both = embed(pair_on_orthologs(case, atlases, a, b))
        spots = {a: both[: atlases[a].n_obs], b: both[atlases[a].n_obs :]}
        for x, y in (a, b), (b, a):
            blocks[x, y] = (
                NearestNeighbors(n_neighbors=K, metric="cosine")
                .fit(spots[y])
                .kneighbors_graph(spots[x])
            )
    graph = sparse.bmat([[blocks.get((a, b)) for b in atlases] for a in atlases], format="csr")
    obs = pd.concat(
        [pd.DataFrame({"species": name, "cell": one.obs_names}) for name, one in atlases.items()]
    )
    obs.index = np.arange(len(obs)).astype(str)
    obsm = {"X_joint": np.vstack(list(spots.values()))} if len(atlases) == 2 else {}
    ad.AnnData(obs=obs, obsm=obsm, obsp={"connectivities": graph}).write_h5ad(result)
