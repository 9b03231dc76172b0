"""Leiden clusters, by igraph."""

import random
import threading

import numpy as np
from scipy.sparse import csr_array, triu

from cellkin.core.compute.matrices import Array, graph_of

_igraph_generator = threading.Lock()


def leiden(neighbors: Array, resolution: float, rng: np.random.Generator) -> Array:
    """Cluster a neighbour graph."""
    return communities(graph_of(neighbors, 1.0, len(neighbors)), resolution, rng)


def communities(directed: csr_array, resolution: float, rng: np.random.Generator) -> Array:
    """Leiden clusters of a weighted graph, numbered from the largest down."""
    import igraph

    edges = triu(directed + directed.T, k=1).tocoo()
    graph = igraph.Graph(
        directed.shape[0], zip(edges.row.tolist(), edges.col.tolist(), strict=True)
    )
    # igraph has one generator for the whole process, so it is borrowed and given back.
    with _igraph_generator:
        igraph.set_random_number_generator(random.Random(int(rng.integers(2**32))))
        try:
            found = graph.community_leiden("modularity", edges.data.tolist(), resolution)
        finally:
            igraph.set_random_number_generator(random)
    clusters = np.array(found.membership)
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
