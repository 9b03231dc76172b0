"""Matches across more than two types: families and triangles."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin.core.compute.leiden import communities
from cellkin.tl.comparison import Joint, Labels, as_comparison
from cellkin.tl.genes.pairs import all_gene_pairs
from cellkin.tl.tables import explained
from cellkin.tl.types.scores import NO_MATCH, matched_pairs, score_table

RESOLUTION = (
    1.0  # plain modularity: a family holds more weight than its types would share by chance
)


def families(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Group the types whose matches weigh most on each other. One weak match joins no two families.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type that has a match: `family`, numbered from 1; `species`, `type`, `n_cells`;
    `n_species` in its family; and `cohesion`, the share of the family's scores that stays inside it.
    """
    comparison = as_comparison(joint, labels)
    every = [
        pd.DataFrame({"species": name, "type": t.names, "n_cells": t.sizes})
        for name, t in comparison.types.items()
    ]
    table, scores = pd.concat(every, ignore_index=True), score_table(comparison)
    scores = scores[scores["score"] > 0]
    nodes = pd.MultiIndex.from_frame(table[["species", "type"]])
    first, second = (
        nodes.get_indexer(pd.MultiIndex.from_frame(scores[[f"species_{e}", f"type_{e}"]]))
        for e in "ab"
    )
    weights, match = (
        (scores["score_ab"] + scores["score_ba"]).to_numpy(),
        scores["match"].to_numpy(),
    )
    links = csr_array((weights[match], (first[match], second[match])), (len(nodes), len(nodes)))
    family = communities(links, RESOLUTION, np.random.default_rng(0))
    inside = weights * (family[first] == family[second])
    ends = family[np.r_[first, second]]
    held, total = (np.bincount(ends, np.tile(w, 2), len(nodes)) for w in (inside, weights))
    table = table.assign(family=family, cohesion=held[family] / np.maximum(total[family], 1e-12))
    table = table[table["family"].duplicated(keep=False)]
    table = table.assign(family=pd.factorize(table["family"])[0] + 1)
    table["n_species"] = table.groupby("family")["species"].transform("nunique")
    table = table[["family", "species", "type", "n_cells", "n_species", "cohesion"]]
    return explained(
        table.sort_values("family", kind="stable", ignore_index=True), "families", NO_MATCH
    )


def type_triangles(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find three types of three species that all match each other.

    Returns
    -------
    A row for each triangle: `species_a`, `type_a`, the same for `b` and `c`, and `score`, the
    lowest of its three type scores.
    """
    return _triangles(matched_pairs(as_comparison(joint, labels)), ["species", "type"])


def gene_triangles(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find three homologs that are gene pairs on all three sides of a triangle of types.

    Returns
    -------
    A row for each triangle: `species_a`, `type_a`, `gene_a`, `symbol_a`, the same for `b` and `c`,
    and `score`, the lowest of its three gene pair scores.
    """
    return _triangles(
        all_gene_pairs(as_comparison(joint, labels)), ["species", "type", "gene", "symbol"]
    )


def _triangles(edges: pd.DataFrame, fields: list[str]) -> pd.DataFrame:
    """Edges run from an earlier species to a later one, so each triangle is found once."""

    def corner(letter: str) -> list[str]:
        return [f"{field}_{letter}" for field in fields]

    def side(first: str, second: str) -> pd.DataFrame:
        names = [*corner(first), *corner(second), first + second]
        return edges[[*corner("a"), *corner("b"), "score"]].set_axis(names, axis=1)

    closed = side("a", "b").merge(side("b", "c")).merge(side("a", "c"))
    table = closed[corner("a") + corner("b") + corner("c")].assign(
        score=closed[["ab", "bc", "ac"]].min(axis=1)
    )
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
