"""Matching by unbalanced optimal transport between landmarks that weigh each type the same.

Some cells are somewhat like everything, and would be everyone's nearest. Transport puts a price on
each cell by how much it is in demand, and a cell's matches are the most similar after their prices.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import Neighbors, nearest
from cellkin.core.compute.products import heaviest_of_product, with_totals

PRICE_TEMPERATURE = 0.06  # under the gap in similarity between sister types
PRICE_STEPS = 15  # the prices then change by far less than the temperatures
MIN_ALIGNMENT = 1e-6  # every cell keeps its best guess
EDGE_TEMPERATURE = 0.03  # sharp, so that a rare type's few good matches outvote many fair ones
ALIGNMENT_POWER = 4  # a cell half as well matched as the good ones gets 0.06
# Steps over the pooling graph. One cell's matches are noisy, and a counterpart is that of a region.
QUERY_STEPS, VOTE_STEPS, ALIGNMENT_STEPS = 1, 2, 4


@dataclass(frozen=True)
class Points:
    """One species' cells, or only its landmarks, ready to match."""

    vectors: Array
    landmarks: Array  # rows of `vectors`
    weights: Array  # of the landmarks
    pooling: csr_array

    def smooth(self, values: Array, steps: int) -> Array:
        for _ in range(steps):
            values = matrices.multiply(self.pooling, values)
        return values


def prices(a: Points, b: Points, balance: float) -> tuple[Array, Array]:
    """Sinkhorn's scaling, as a price for each point. At a `balance` of 1 every landmark is matched
    in full, which would force a partner on types that have none; at 0 nothing has a price."""
    sides = a, b
    landmarks = [side.vectors[side.landmarks] for side in sides]

    def demand(similarity: Array, other_prices: Array, weights: Array) -> Array:
        gains = (similarity - other_prices) / PRICE_TEMPERATURE
        best = gains.max(axis=1)
        total = np.exp(gains - best[:, None]) @ weights.astype(np.float32)
        return balance * PRICE_TEMPERATURE * (best + np.log(total))

    similarity = landmarks[0] @ landmarks[1].T
    first: Array = np.zeros(len(a.landmarks), np.float32)
    second: Array = np.zeros(len(b.landmarks), np.float32)
    for _ in range(PRICE_STEPS):
        # Both move half-way at once, so that neither species goes first.
        first, second = (
            (first + demand(similarity, second, b.weights)) / 2,
            (second + demand(similarity.T, first, a.weights)) / 2,
        )
    return (
        demand(a.vectors @ landmarks[1].T, second, b.weights),
        demand(b.vectors @ landmarks[0].T, first, a.weights),
    )


def match_points(a: Points, b: Points, balance: float, k: int) -> tuple[csr_array, csr_array]:
    """Each point's `k` edges to the other species. They sum to `k` times its alignment, at most."""
    sides, costs = (a, b), prices(a, b, balance)
    queries = [side.smooth(side.vectors, QUERY_STEPS) for side in sides]
    found = [_cheapest(queries[own], sides[1 - own].vectors, costs[1 - own], k) for own in (0, 1)]
    shares = [_shares(found[own], len(queries[1 - own])) for own in (0, 1)]
    best = [one.cells[:, 0] for one in found]
    similarity = [found[own].cosines[:, 0] + costs[1 - own][best[own]] for own in (0, 1)]
    units = [matrices.unit_rows(own) for own in queries]
    cosines = [np.sum(units[own] * units[1 - own][best[own]], axis=1) for own in (0, 1)]
    typical = np.quantile(np.r_[cosines[0][a.landmarks], cosines[1][b.landmarks]], 0.75)

    def edges(own: int) -> csr_array:
        # A type without a counterpart is unlike its matches, or they have better ones of their own.
        alike = _fraction(cosines[own], np.array(typical))
        mutual = _fraction(similarity[own], shares[own] @ similarity[1 - own])
        alignment = (alike * mutual)[:, None] ** ALIGNMENT_POWER + MIN_ALIGNMENT
        ends = shares[own]
        for _ in range(VOTE_STEPS):
            ends = heaviest_of_product(sides[own].pooling, ends, k)
        return with_totals(ends, k * sides[own].smooth(alignment, ALIGNMENT_STEPS)[:, 0])

    return edges(0), edges(1)


def _cheapest(queries: Array, references: Array, costs: Array, k: int) -> Neighbors:
    """The references of highest similarity less price. The price rides along as one more axis."""
    paying = np.pad(queries, ((0, 0), (0, 1)), constant_values=-1)
    return nearest(paying, np.column_stack([references, costs]), k)


def _shares(found: Neighbors, n_targets: int) -> csr_array:
    weights = np.exp((found.cosines - found.cosines[:, :1]) / EDGE_TEMPERATURE)
    return matrices.normalize_rows(matrices.graph_of(found.cells, weights, n_targets))


def _fraction(part: Array, whole: Array) -> Array:
    return np.clip(part * matrices.reciprocal(whole), 0, 1)
