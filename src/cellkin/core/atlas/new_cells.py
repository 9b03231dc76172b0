"""Placing cells that an atlas never saw, by the model that was learnt from it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from cellkin.core.atlas import familiarity, pooling
from cellkin.core.atlas.model import AtlasModel
from cellkin.core.atlas.placement import Placement, weigh_anchors
from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import InMemory, Rows, map_blocks
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import averaging_graph, nearest, own_neighbors

SAME_CELL = 1 - 1e-5  # a cosine that only rounding keeps from 1
# One cell's agreement is noisy. Over its neighbours, held-out types stood out at an AUROC of 0.96
# rather than 0.91.
NEIGHBORS, SMOOTHING_STEPS = 10, 2


@dataclass(frozen=True)
class Cells:
    """Log expression, on the genes that both the atlas and the new cells have."""

    expression: Rows
    depths: Array  # each cell's counts in those genes


def place_new_cells(
    model: AtlasModel, weights: Array, sample: Cells, new: Cells, seed: int
) -> tuple[Placement, Array]:
    """Place the cells that have any counts, and say from 0 to 1 how familiar each is.

    A cell's anchors do not depend on the other new cells. `weights` are the genes' SAM weights.
    """
    cells = np.flatnonzero(new.depths)
    of_sample = model.coordinates(sample.expression)
    centre = of_sample.mean(axis=0)
    coordinates = model.coordinates(new.expression)[cells] - centre
    references, n_sample = matrices.unit_rows(of_sample - centre), len(of_sample)
    pool_size = min(pooling.NEIGHBORS, n_sample - 1)
    found = nearest(matrices.unit_rows(coordinates), references, pool_size)
    anchors = weigh_anchors(found, np.flatnonzero(found.cosines[:, 0] >= SAME_CELL), n_sample)
    neighbors = own_neighbors(coordinates, NEIGHBORS, seed=seed)

    genes = np.sort(np.argsort(-weights, kind="stable")[: familiarity.GENES])
    known, shares = _shares(sample.expression, genes), _shares(new.expression, genes)[cells]
    own_pools = own_neighbors(of_sample - centre, pool_size + 1, seed=seed)[:, 1:]
    usual = familiarity.agreement(known, sample.depths, own_pools, known, weights[genes])
    agreement = familiarity.agreement(shares, new.depths[cells], found.cells, known, weights[genes])
    relative = agreement * matrices.reciprocal(usual[found.cells].mean(axis=1))
    for _ in range(SMOOTHING_STEPS):
        relative = averaging_graph(neighbors) @ relative
    placement = Placement(cells, np.array([], np.int32), anchors, neighbors)
    return placement, familiarity.familiarity(relative)


def sample_on(expression: csr_array, depths: Array, genes: Array) -> tuple[Cells, float]:
    """The sample as if only the marked genes had been measured, and the total that it then has."""
    totals = pooling.linear(expression) @ np.column_stack([genes, np.ones(len(genes))]).astype(
        np.float32
    )
    if not genes.all():
        expression = matrices.keep_entries(expression, genes[expression.indices])
    kept = totals[:, 0] * matrices.reciprocal(totals[:, 1])
    return Cells(InMemory(expression), depths * kept), float(np.median(totals[:, 0]))


def _shares(expression: Rows, genes: Array) -> csr_array:
    parts = map_blocks(lambda _, block: pooling.shares(block, genes), expression.blocks())
    return vstack(list(parts), format="csr")
