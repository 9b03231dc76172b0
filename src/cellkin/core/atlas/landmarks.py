"""A few hundred cells that stand for an atlas, weighted so that each type counts about the same."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from cellkin.core.atlas import pooling
from cellkin.core.atlas.sam import Manifold
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import far_apart, k_means, nearest
from cellkin.core.parameters import Parameters

GENES = 1000  # of highest SAM weight; the others hardly change which landmarks are alike
KERNEL_WIDTH = 0.3  # in cosine; narrower, and the noise in a common type counts as many types
TOP_MARKERS = 3  # a type may have no more, and the weaker ones are hard to tell from noise


@dataclass(frozen=True)
class Landmarks:
    """What an atlas is made of, whatever the number of cells of each type."""

    cells: Array  # places in the sample
    weights: Array  # sum to 1
    contrast: float  # how far a typical cell's best markers stand above the atlas
    pooling: csr_array  # cells by cells
    pooling_strength: float


def find_landmarks(
    expression: csc_array, manifold: Manifold, clusters: Array, parameters: Parameters
) -> Landmarks:
    """Spread landmarks over the manifold, and weigh them. With none asked for, every cell is one."""
    graph = pooling.pooling_graph(manifold.neighbors, clusters)
    if not parameters.landmarks:
        everyone = np.arange(len(clusters))
        return Landmarks(everyone, np.full(len(everyone), 1 / len(everyone)), 1.0, graph, 1.0)
    directions = matrices.unit_rows(matrices.multiply(graph, manifold.scores))
    # Far-apart cells miss no type, but are outliers. k-means draws them to where cells are.
    seeds = far_apart(directions, min(parameters.landmarks, len(directions)))
    centres = k_means(directions, directions[seeds], steps=2)
    cells = np.unique(nearest(centres, directions, 1).cells)
    closest = nearest(directions, directions[cells], 1).cells[:, 0]
    closest[cells] = np.arange(len(cells))
    sizes = np.bincount(closest) / len(closest)
    genes = np.argsort(-manifold.weights, kind="stable")[:GENES]
    counts, gene_weights = pooling.shares(expression, genes), manifold.weights[genes]
    strength = pooling.strength(pooling.repeatability(graph, counts, cells, gene_weights))
    graph = pooling.weakened(graph, strength)
    profiles = pooling.profiles(graph[cells], counts) * gene_weights
    weights = even_weights(profiles * gene_weights, sizes, parameters.evening_steps)
    rises = np.sort(profiles - weights @ profiles, axis=1)[:, -TOP_MARKERS:]
    return Landmarks(cells, weights, float(sizes @ rises.mean(axis=1)), graph, strength)


def even_weights(profiles: Array, weights: Array, steps: int) -> Array:
    """Divide each landmark's weight by the weight of those like it, again and again.

    Copies of a landmark end up sharing the weight that it would have had alone.
    """
    products = (profiles @ profiles.T).astype(np.float64)
    for _ in range(steps):
        to_centre = products @ weights
        centred = products - to_centre[:, None] - to_centre + weights @ to_centre
        scale = matrices.reciprocal(np.sqrt(np.maximum(np.diag(centred), 0)))
        cosines = np.clip(centred * scale[:, None] * scale, -1, 1)
        weights = weights / (np.exp((cosines - 1) / KERNEL_WIDTH) @ weights)
        weights /= weights.sum()
    return weights
