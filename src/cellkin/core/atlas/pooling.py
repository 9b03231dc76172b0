"""Profiles: a cell's counts pooled with those of its neighbours, on a scale that depth does not set.

Shares are averaged before they are compressed. A mean of logs would instead fall with every
dropout, and so tell a shallow atlas from a deep one.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import map_ranges, simd_kernel

TOTAL = 10_000  # a pool of shallow cells still has a few counts for each unit of this
NEIGHBORS = 15  # more would swamp a rare type, and fewer leave sparse read counts too noisy
CELLS_PER_NEIGHBOR, MIN_NEIGHBORS = 15, 4  # in a small atlas, 15 cells would span several types
# A rare cell's neighbours of a common type seldom have it as a neighbour, or share its cluster.
MUTUAL_WEIGHT, OTHER_CLUSTER_WEIGHT = 6, 0.7
# `repeatability` was under 0.1 in every atlas of single cells, and over 0.2 in those of cluster means.
SINGLE_CELLS, CLUSTER_MEANS = 0.1, 0.2
ROWS_PER_TASK = 64


def linear(expression: csr_array | csc_array) -> csr_array | csc_array:
    """From `log2(x + 1)` back to `x`."""
    values = np.exp2(expression.data)
    return matrices.with_values(expression, np.subtract(values, 1, out=values))


def shares(expression: csr_array | csc_array, genes: Array) -> csr_array:
    """Cells by these genes, as counts out of `TOTAL`, from `log2(x + 1)` of all genes."""
    counts = linear(expression)
    depths = counts @ np.ones(counts.shape[1], np.float32)
    chosen = counts[:, genes].tocsr()
    return matrices.scale_rows(chosen, TOTAL * matrices.reciprocal(depths))


def pooling_graph(neighbors: Array, clusters: Array) -> csr_array:
    """Cells by cells: averages over each cell and its nearest neighbours."""
    near = neighbors[:, : np.clip(len(neighbors) // CELLS_PER_NEIGHBOR, MIN_NEIGHBORS, NEIGHBORS)]
    mutual = (near[near] == np.arange(len(near))[:, None, None]).any(axis=2)
    weights = np.where(mutual, MUTUAL_WEIGHT, 1) * np.where(
        clusters[near] == clusters[:, None], 1, OTHER_CLUSTER_WEIGHT
    )
    return matrices.normalize_rows(matrices.graph_of(near, weights, len(near)))


def profiles(pools: csr_array, counts: csr_array) -> Array:
    """Pools by genes, from pools by cells and the cells' `shares`."""
    found = np.zeros((pools.shape[0], counts.shape[1]), np.float32)
    arrays = matrices.parts(pools), matrices.parts(counts)
    map_ranges(lambda rows: pool(*arrays, rows.start, found[rows]), len(found), ROWS_PER_TASK)
    return found


def repeatability(graph: csr_array, counts: csr_array, cells: Array, weights: Array) -> float:
    """How far what sets these cells apart from their neighbours is more than noise.

    Each cell finds the cell whose difference is most like its own in half of the genes. This is
    their median cosine in the other half.
    """
    own = profiles(identity(graph.shape[0]), counts)
    others = matrices.keep_entries(graph, graph.indices != matrices.entry_rows(graph))
    gaps = (own[cells] - matrices.multiply(matrices.normalize_rows(others[cells]), own)) * weights
    gaps -= gaps.mean(axis=0)
    first, second = (matrices.unit_rows(gaps[:, half::2]) for half in (0, 1))
    partners = (first @ first.T - 2 * np.eye(len(cells))).argmax(axis=1)
    return float(np.median(np.sum(second * second[partners], axis=1)))


def strength(repeatability: float) -> float:
    """How much to pool, from 0 to 1. Rows that are already means of clusters would only blur."""
    return float(np.interp(repeatability, [SINGLE_CELLS, CLUSTER_MEANS], [1, 0]))


def weakened(graph: csr_array, strength: float) -> csr_array:
    """A pooling graph that leaves the rest of each row's weight on the cell itself."""
    return csr_array(strength * graph + (1 - strength) * identity(graph.shape[0]))


def identity(size: int) -> csr_array:
    """The graph that pools nothing."""
    return eye_array(size, dtype=np.float32, format="csr")


def pool(pools: Parts, counts: Parts, first: int, out: Array) -> None:
    """Fill the zeros of `out` with the profiles of the pools from row `first` on."""
    add_pools(pools, counts, first, out)
    compress(out)


@simd_kernel
def add_pools(pools: Parts, counts: Parts, first: int, out: Array) -> None:
    """Add the rows of `pools @ counts` from row `first` on to `out`."""
    pool_pointers, members, member_weights = pools
    pointers, genes, values = counts
    for row in range(out.shape[0]):
        total = out[row]
        for place in range(pool_pointers[first + row], pool_pointers[first + row + 1]):
            cell, weight = members[place], member_weights[place]
            own_genes = genes[pointers[cell] : pointers[cell + 1]]
            own_values = values[pointers[cell] : pointers[cell + 1]]
            for entry in range(own_genes.size):
                total[np.uint32(own_genes[entry])] += weight * own_values[entry]


@simd_kernel
def compress(shares: Array) -> None:
    """Turn shares into profiles, in place.

    An eighth root is close to log2(x + 1), but gives a little more room to the few genes, such as
    hormones, that fill a cell.
    """
    for number in range(shares.shape[0]):
        row = shares[number]
        for gene in range(row.size):
            root = np.sqrt(np.sqrt(np.sqrt(np.float32(1) + row[gene])))
            row[gene] = (root - np.float32(1)) * np.float32(8 / np.log(2))
