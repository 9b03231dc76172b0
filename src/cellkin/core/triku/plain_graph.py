"""An ordinary neighbour graph, for an atlas that has none: cosine on 30 PCs of its log values."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.blocks import Rows, multiply_blocks, take
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import own_neighbors
from cellkin.core.compute.pca import principal_components

PCS, PCA_STEPS = 30, 4  # the usual number for a first look at an atlas
CELLS_FOR_PCA = 20_000  # enough to find the PCs of any type that could fill a neighbourhood
MIN_NEIGHBORS, MAX_NEIGHBORS = 5, 50  # bounds on triku's rule, which is half the root of the cells


def plain_graph(expression: Rows, batches: Array, rng: np.random.Generator) -> csr_array:
    """Link each cell to others of its batch: half the root of their number, as triku advises."""
    n_cells = expression.shape[0]
    sample = take(expression, np.sort(rng.permutation(n_cells)[:CELLS_FOR_PCA]))
    loadings = principal_components(sample.tocsc(), PCS, rng, steps=PCA_STEPS).loadings
    coordinates = multiply_blocks(expression, loadings)
    sources, targets = [], []
    for batch in np.unique(batches):
        cells = np.flatnonzero(batches == batch)
        k = int(np.clip(np.sqrt(len(cells)) / 2, MIN_NEIGHBORS, MAX_NEIGHBORS))
        others = own_neighbors(coordinates[cells] - coordinates[cells].mean(axis=0), k)[:, 1:]
        sources.append(np.repeat(cells, others.shape[1]))
        targets.append(cells[others].ravel())
    ends = np.concatenate(sources), np.concatenate(targets)
    return csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(n_cells, n_cells))
