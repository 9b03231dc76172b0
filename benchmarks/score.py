"""Score a cross-species graph against the labels of a case folder. Prints one line of JSON.

Usage: python score.py CASE RESULT.h5ad

RESULT needs obs["species"], obs["cell"] (the name in the input atlas) and the directed graph in
obsp["stitched"] or else obsp["connectivities"].
A type is *shared* when both species have at least MIN_CELLS cells with that obs["truth"], and an
*orphan* when one species has MIN_ORPHANS and the other has none. Each figure is the mean over the
ordered pairs of species.

accuracy      Shared-type cells whose cross-species edges weigh most on their own type.
              A cell with no such edge counts as wrong.
balanced      The same, averaged over types, so that rare types count as much as common ones.
type_matches  Shared types whose edges, taken together, weigh most on their own type.
shared_score  The mean mapping score (edge weight per cell / K) that shared types give their own.
orphan_ratio  The highest mapping score that an orphan gives any type, over shared_score.
unlabelled    The share of shared cells' weight that lands on cells with no truth, and is not scored.
orphan_auroc  How well a cell's total cross-species weight tells shared from orphan cells.
"""

import json
import sys
from itertools import permutations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score

MIN_CELLS = 5
MIN_ORPHANS = 20
K = 20


def score_direction(edges: csr_matrix, query: pd.Series, reference: pd.Series) -> dict[str, float]:
    """Score the edges that lead from the query cells to the reference cells."""
    membership = pd.get_dummies(reference, dtype=float)
    votes = pd.DataFrame(edges @ membership.to_numpy(), query.index, membership.columns)
    sizes, sizes_there = query.value_counts(), reference.value_counts()
    types = sizes.index[sizes >= MIN_CELLS]
    shared = query.isin([t for t in types if sizes_there.get(t, 0) >= MIN_CELLS])
    orphan = query.isin([t for t in types if t not in sizes_there and sizes[t] >= MIN_ORPHANS])

    weight = pd.Series(np.asarray(edges.sum(axis=1)).ravel(), query.index)
    if edges.min() < 0 or edges.max() > 1.001 or weight.max() > K * 1.001:
        sys.exit(f"Edge weights must lie from 0 to 1, and sum to at most {K} a cell and species.")
    right = ((votes.idxmax(axis=1) == query) & (votes.max(axis=1) > 0))[shared]
    by_type = votes.groupby(query).mean() / K
    shared_types = by_type.loc[query[shared].unique()]
    matched = (shared_types.idxmax(axis=1) == shared_types.index) & (shared_types.max(axis=1) > 0)
    shared_score = np.mean([by_type.loc[t, t] for t in shared_types.index])
    scores = {
        "accuracy": right.mean(),
        "balanced": right.groupby(query[shared]).mean().mean(),
        "type_matches": matched.mean(),
        "shared_score": shared_score,
        "unlabelled": 1 - votes[shared].to_numpy().sum() / weight[shared].sum(),
    }
    if orphan.any():
        scores["orphan_ratio"] = by_type.loc[query[orphan].unique()].to_numpy().max() / shared_score
        scores["orphan_auroc"] = roc_auc_score(shared[shared | orphan], weight[shared | orphan])
    return scores


def score(case: Path, result: ad.AnnData) -> dict[str, float]:
    """Average the scores over every ordered pair of species."""
    graph = csr_matrix(result.obsp["stitched" if "stitched" in result.obsp else "connectivities"])
    rows, truth = {}, {}
    for path in sorted(case.glob("*.h5ad")):
        obs = ad.read_h5ad(path, backed="r").obs
        if "truth" not in obs:
            return {}
        labels = obs["truth"].astype(object)
        rows[path.stem] = np.flatnonzero(result.obs["species"] == path.stem)
        cells = result.obs["cell"].iloc[rows[path.stem]].astype(str)
        if sorted(cells) != sorted(labels.index):
            sys.exit(f"The result does not hold exactly the cells of {path.name}.")
        truth[path.stem] = labels[cells.to_numpy()]
    directions = [
        score_direction(graph[rows[a]][:, rows[b]], truth[a], truth[b])
        for a, b in permutations(rows, 2)
    ]
    return pd.DataFrame(directions).mean().dropna().round(3).to_dict()


if __name__ == "__main__":
    print(json.dumps(score(Path(sys.argv[1]), ad.read_h5ad(sys.argv[2], backed="r"))))
