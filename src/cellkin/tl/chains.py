"""Matches across more than two types: families and triangles."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cellkin.tl.mapping import Joint, Labels, as_mapping
from cellkin.tl.matched_genes import all_gene_pairs
from cellkin.tl.scores import matched_pairs


def families(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Group the types that are joined by chains of matches.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type that has a match: `family`, numbered from 1; `species`, `type`, `n_cells`;
    and `n_species` in its family.
    """
    mapping = as_mapping(joint, labels)
    every = [
        pd.DataFrame({"species": name, "type": t.names, "n_cells": t.sizes})
        for name, t in mapping.types.items()
    ]
    table, matches = pd.concat(every, ignore_index=True), matched_pairs(mapping)
    nodes = pd.MultiIndex.from_frame(table[["species", "type"]])
    ends = tuple(
        nodes.get_indexer(pd.MultiIndex.from_frame(matches[[f"species_{e}", f"type_{e}"]]))
        for e in "ab"
    )
    graph = coo_array((np.ones(len(matches)), ends), shape=(len(nodes), len(nodes)))
    table.insert(0, "family", connected_components(graph, directed=False)[1])
    table = table[table["family"].duplicated(keep=False)].sort_values(
        "family", kind="stable", ignore_index=True
    )
    table["family"] = pd.factorize(table["family"])[0] + 1
    return table.assign(n_species=table.groupby("family")["species"].transform("nunique"))


def type_triangles(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find three types of three species that all match each other.

    Returns
    -------
    A row for each triangle: `species_a`, `type_a`, the same for `b` and `c`, and `score`, the
    lowest of its three type scores.
    """
    return _triangles(matched_pairs(as_mapping(joint, labels)), ["species", "type"])


def gene_triangles(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Find three homologs that are gene pairs on all three sides of a triangle of types.

    Returns
    -------
    A row for each triangle: `species_a`, `type_a`, `gene_a`, `symbol_a`, the same for `b` and `c`,
    and `score`, the lowest of its three gene pair scores.
    """
    return _triangles(
        all_gene_pairs(as_mapping(joint, labels)), ["species", "type", "gene", "symbol"]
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
