"""Score obsm["X_joint"] on case folders.

Usage: python benchmarks/embedding.py CASES [NAME...]

Each labelled cell looks at its 15 nearest. Figures are means over each species' types of 15 cells or more.

purity   The share of neighbours of the cell's own type.
mixing   The share that are its own type in another species, over what perfect mixing would give.
apart    For a type that no other species has, the share of neighbours from its own species.
"""

import sys
from pathlib import Path

import anndata as ad
import cases
import pandas as pd
from accuracy import markdown, with_mean
from sklearn.neighbors import NearestNeighbors

import cellkin as ck

K = MIN_CELLS = 15


def score(joint: ad.AnnData) -> pd.Series:
    known = joint[joint.obs["truth"].notna()]
    near = NearestNeighbors(n_neighbors=K).fit(known.obsm["X_joint"]).kneighbors()[1]
    species, truth = (known.obs[name].to_numpy() for name in ("species", "truth"))
    alike, foreign = truth[near] == truth[:, None], species[near] != species[:, None]
    shares = {"purity": alike, "mixed": alike & foreign, "apart": ~foreign}
    groups = pd.DataFrame({name: own.mean(axis=1) for name, own in shares.items()}).groupby(
        [species, truth]
    )
    types, sizes = groups.mean(), groups.size()
    elsewhere = sizes.groupby(level=1).transform("sum") - sizes
    mixing = (types.pop("mixed") * (elsewhere + sizes) / elsewhere).clip(upper=1)
    types = types.assign(
        mixing=mixing[elsewhere >= MIN_CELLS], apart=types["apart"][elsewhere == 0]
    )
    return types[sizes >= MIN_CELLS].mean()


if __name__ == "__main__":
    rows = {
        case.name: score(ck.tl.align(cases.read(case), case / "maps", graph_only=True))
        for case in cases.find(Path(sys.argv[1]), sys.argv[2:])
    }
    print(markdown(with_mean(pd.DataFrame(rows).T)))
