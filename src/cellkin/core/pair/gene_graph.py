"""Step 1, the gene graph: weighted edges from the genes of one species to those of another."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array

WEAK_SHARE = 0.25  # SAMap's; a hit that much weaker than the best mostly shares one domain

Ends = tuple[Array, Array]  # each hit's gene of the first species, and of the second


def best_hits(ends: Ends, scores: Array) -> Array:
    """The place of each pair of genes' best hit, in the order of the pairs."""
    pairs = _pair_numbers(ends)
    order = np.argsort(pairs, kind="stable")  # quick, as hits come grouped by their query
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    if len(starts) == len(order):
        return order
    ordered = np.nan_to_num(scores[order], nan=-1)
    best = np.repeat(np.maximum.reduceat(ordered, starts), np.diff(starts, append=len(order)))
    winners = np.flatnonzero(ordered == best)
    return order[winners[np.searchsorted(winners, starts)]]


def reciprocal_hits(forward: Ends, back: Ends) -> tuple[Array, Array]:
    """The places, in two lists without repeats, of the pairs that both searches found."""
    return np.intersect1d(_pair_numbers(forward), _pair_numbers(back), True, True)[1:]


def _pair_numbers(ends: Ends) -> Array:
    return ends[0].astype(np.int64) << 32 | ends[1].astype(np.int64)


def build(ends: Ends, weights: Array, shape: tuple[int, int]) -> csr_array:
    """The graph of distinct pairs of genes, less its weak edges."""
    graph = csr_array((weights, ends), shape=shape)
    graph.eliminate_zeros()
    return drop_weak_edges(graph)


def best_weights(graph: csr_array) -> tuple[Array, Array]:
    """For each edge, the heaviest weight of its first gene and that of its second."""
    by_column = np.zeros(graph.shape[1], np.float32)
    np.maximum.at(by_column, graph.indices, graph.data)
    by_row = matrices.reduce_rows(np.maximum, graph)
    return by_row[matrices.entry_rows(graph)], by_column[graph.indices]


def drop_weak_edges(graph: csr_array) -> csr_array:
    """Drop the edges that are under a quarter of the best edge of both their genes."""
    return matrices.keep_entries(graph, graph.data >= WEAK_SHARE * np.minimum(*best_weights(graph)))


def between(graph: csr_array, first: Array, second: Array) -> csr_array:
    """Keep the edges whose two genes are marked."""
    return matrices.keep_entries(graph, first[matrices.entry_rows(graph)] & second[graph.indices])


def sharpen(graph: csr_array) -> csr_array:
    """Push each weight toward 0 or 1, relative to the best of its row's gene, by SAMap's curve."""
    graph = matrices.keep_entries(graph, graph.data > 0)
    relative = graph.data / best_weights(graph)[0]
    return matrices.with_values(graph, 0.5 + 0.5 * np.tanh(10 * relative - 5))


def balanced(graph: csr_array, power: float) -> csr_array:
    """A power of the relative weights, scaled so that a family counts by its genes, not its edges."""
    graph = matrices.keep_entries(graph, graph.data > 0)
    graph = matrices.with_values(graph, relative_weights(graph) ** power)
    totals = graph.sum(axis=1)[matrices.entry_rows(graph)] * graph.sum(axis=0)[graph.indices]
    return matrices.with_values(graph, graph.data * matrices.reciprocal(np.sqrt(totals)))


def relative_weights(graph: csr_array) -> Array:
    """Each edge's weight over the best that either of its genes has."""
    return graph.data / np.maximum(*best_weights(graph))
