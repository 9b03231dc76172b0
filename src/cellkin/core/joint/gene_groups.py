"""Groups of homologs that can stand for one gene in every species."""

import numba
import numpy as np

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import kernel

GENES_PER_SPECIES = 5  # a group of more is a family, whose members do different things
LATE_JOINERS = 3  # times that, for genes whose every homolog is in a full group


def group_genes(
    first: Array, second: Array, correlation: Array, n_genes: int, n_species: int
) -> Array:
    """Each gene's group, or -1. Edges join their genes' groups, best correlated first, while they fit."""
    order = np.argsort(-correlation, kind="stable")
    ends = first[order].astype(np.int64), second[order].astype(np.int64)
    roots = _join(*ends, n_genes, GENES_PER_SPECIES * n_species)
    grouped = np.bincount(roots)[roots] > 1
    groups = np.full(n_genes, -1)
    groups[grouped] = np.unique(roots[grouped], return_inverse=True)[1]
    return groups


@kernel
def _join(first: Array, second: Array, n_genes: int, limit: int) -> Array:
    parents, sizes = np.arange(n_genes), np.ones(n_genes, np.int64)
    for late in (False, True):
        for edge in range(first.size):
            a, b = _root(parents, first[edge]), _root(parents, second[edge])
            room = limit * LATE_JOINERS if late and min(sizes[a], sizes[b]) == 1 else limit
            if a != b and sizes[a] + sizes[b] <= room:
                parents[max(a, b)], sizes[min(a, b)] = min(a, b), sizes[a] + sizes[b]
    for gene in range(n_genes):
        parents[gene] = _root(parents, gene)
    return parents


@numba.njit(inline="always")
def _root(parents: Array, gene: int) -> int:
    while parents[gene] != gene:
        gene = parents[gene]
    return gene
