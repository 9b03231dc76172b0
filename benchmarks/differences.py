"""Check that species_differences is calibrated, and that it finds planted changes.

Usage: python benchmarks/differences.py ATLAS.h5ad      (with obs["batch"] and obs["cell_type"])

The donors are split into two "species" in every way. The first columns are the shares of p-values and
q-values under 0.05 when nothing is planted. Then 40 well-expressed genes of one type get a quarter of
their counts in one species. `found` is the share of them with q < 0.05 in that type, and `elsewhere`
that share in the other types.
"""

import sys
from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
from accuracy import markdown

import cellkin as ck

PLANTED, MIN_MEAN, TYPES = 40, 1, 3


def differences(atlas: ad.AnnData, first: np.ndarray) -> pd.DataFrame:
    halves = {"a": atlas[first], "b": atlas[~first]}
    joint = ck.tl.align(halves, "same", labels="cell_type", graph_only=True)
    return ck.tl.species_differences(joint, sample="batch").dropna()


def planted(atlas: ad.AnnData, first: np.ndarray, name: str) -> tuple[float, float]:
    rng, own = np.random.default_rng(0), (atlas.obs["cell_type"] == name).to_numpy()
    genes = rng.choice(np.flatnonzero(atlas.X[own].mean(axis=0).A1 > MIN_MEAN), PLANTED, False)
    changed = atlas.copy()
    chosen = np.repeat(own & first, np.diff(changed.X.indptr)) & np.isin(changed.X.indices, genes)
    changed.X.data[chosen] = rng.binomial(changed.X.data[chosen].astype(int), 0.25)
    table = differences(changed, first)
    table = table[table["group"].isin(atlas.var_names[genes])]
    here, found = (table["type_a"] == name) | (table["type_b"] == name), table["q_value"] < 0.05
    return found[here].mean(), found[~here].mean()


if __name__ == "__main__":
    atlas, rows = ad.read_h5ad(sys.argv[1]), {}
    one, *others = atlas.obs["batch"].unique()
    for rest in combinations(others, (len(others) - 1) // 2):
        first = atlas.obs["batch"].isin([one, *rest]).to_numpy()
        tests = differences(atlas, first).filter(like="_value")
        largest = atlas.obs["cell_type"].value_counts().index[:TYPES]
        found = {name: planted(atlas, first, name) for name in largest}
        rows[" and ".join([one, *rest])] = {
            **(tests < 0.05).mean(),
            **{f"found in {name}": own[0] for name, own in found.items()},
            "elsewhere": np.nanmean([own[1] for own in found.values()]),
        }
    print(markdown(pd.DataFrame(rows).T))
