"""A sample of a large atlas in which rare types are not lost."""

import numpy as np

from cellkin.core.atlas import sam
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Rows, multiply_blocks
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import far_apart, k_means, nearest
from cellkin.core.compute.pca import principal_components
from cellkin.core.parameters import Parameters

PCS = 50  # as many as the default's SAM uses
SIZE_POWER = 0.3  # at 1 the sample would be uniform; at 0 common types are too thin to place cells
CELLS_FOR_CENTRES = 100_000  # a type of one in 10,000 still has ten cells among them
# In the sample, so that a cluster's cells can be each other's neighbours.
CELLS_PER_CLUSTER = 12


def draw_sample(
    source: Rows, cells: Array, parameters: Parameters, rng: np.random.Generator
) -> Array:
    """Choose ascending `cells`: all if they are few, or else about equally from many clusters."""
    size = parameters.sample_size
    if len(cells) <= size:
        return cells
    genes = sam.read_genes(source, np.sort(rng.choice(cells, size, replace=False)), parameters)[1]
    chosen = genes.most_dispersed(parameters.sam_genes)
    # Standardised, the few strong markers of a rare sister type would drown in the weak genes.
    weights = genes.dispersion * matrices.reciprocal(genes.scale)
    pcs = principal_components(genes.standardized(chosen, weights), PCS, rng, steps=sam.COLD_STEPS)
    projection = np.zeros((len(genes.scale), pcs.loadings.shape[1]), np.float32)
    projection[chosen] = pcs.loadings * genes.dispersion[chosen, None]
    coordinates = multiply_blocks(source, projection)[cells]
    vectors = matrices.unit_rows(coordinates - coordinates.mean(axis=0))

    some = vectors[rng.permutation(len(vectors))[:CELLS_FOR_CENTRES]]
    centres = k_means(some, some[far_apart(some, max(2, size // CELLS_PER_CLUSTER))], steps=2)
    clusters = nearest(vectors, centres, 1).cells[:, 0]
    # The clusters take turns to give a cell, large ones more often. Small ones are taken whole.
    shuffled = rng.permutation(len(cells))
    by_cluster = shuffled[np.argsort(clusters[shuffled], kind="stable")]
    turn = np.arange(len(cells)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    turn = turn / np.bincount(clusters)[clusters[by_cluster]] ** SIZE_POWER
    return np.sort(cells[by_cluster[np.argsort(turn, kind="stable")[:size]]])
