"""From triku's distances to scores, p-values and a selection."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.matrices import Array
from cellkin.core.stats.p_values import share_reaching
from cellkin.core.triku.distance import MIN_CELLS, Distances, distances
from cellkin.core.triku.neighborhoods import Neighborhoods

WINDOWS = 75  # triku's, of log mean expression
PRIOR_NEIGHBORHOODS = 3  # a gene in this many neighbourhoods' worth of cells counts half
KNEE_TOLERANCE = 0.01  # triku's; it moves the knee toward more genes
GENES_PER_POOL = 300  # enough for a 95th percentile, yet alike in their numbers of cells
TAIL_SHARE = 0.05  # a pool holds 15 genes beyond it


@dataclass(frozen=True)
class GeneScores:
    """A value for each gene. One that is in too few cells is not `measured`."""

    measured: Array
    mean: Array
    distance: Array
    corrected: Array
    score: Array
    p_value: Array


def score_genes(
    pieces: Iterable[csr_array], graph: csr_array, batches: Array, rng: np.random.Generator
) -> GeneScores:
    """Score genes within each batch, and average by their expressing cells there.

    `pieces` hold all cells and consecutive ranges of genes.
    """
    groups = [np.flatnonzero(batches == batch) for batch in np.unique(batches)]
    graphs = [Neighborhoods.of(_among(graph, cells), rng) for cells in groups]
    parts: list[list[Distances]] = [[] for _ in groups]
    for piece in pieces:
        for own_parts, cells, own in zip(parts, groups, graphs, strict=True):
            own_parts.append(distances(piece if len(groups) == 1 else piece[cells], own))
    by_batch = [Distances.joined(own_parts) for own_parts in parts]
    n_cells = np.array([batch.n_cells for batch in by_batch])  # batches by genes
    mean = np.array([batch.mean for batch in by_batch])
    found = np.array([batch.distances for batch in by_batch])  # batches by seatings by genes
    counted = n_cells * (n_cells >= MIN_CELLS)
    shares = counted / np.maximum(counted.sum(axis=0), 1)
    scores = [above_usual(*batch) for batch in zip(found[:, 0], mean, counted > 0, strict=True)]
    distance, null = (found * shares[:, None]).sum(axis=0)
    corrected, n_expressing = (np.array(scores) * shares).sum(axis=0), counted.sum(axis=0)
    return GeneScores(
        measured=counted.any(axis=0),
        mean=np.average(mean, axis=0, weights=[len(cells) for cells in groups]),
        distance=distance,
        corrected=corrected,
        score=corrected * trust(n_expressing, graph),
        p_value=p_values(distance, null, n_expressing),
    )


def _among(graph: csr_array, cells: Array) -> csr_array:
    return graph if len(cells) == graph.shape[0] else graph[cells][:, cells]


def trust(n_expressing: Array, graph: csr_array) -> Array:
    """From 0 to 1. A distance from a handful of cells is mostly noise, and would crowd the top."""
    return n_expressing / (n_expressing + max(1, PRIOR_NEIGHBORHOODS * graph.nnz / graph.shape[0]))


def above_usual(distance: Array, mean: Array, measured: Array) -> Array:
    """Each distance less the median of genes with a similar mean; 0 for a gene not measured."""
    scores, genes = np.zeros(len(distance)), np.flatnonzero(measured)
    if len(genes):
        log_mean, own = np.log(mean[genes]), distance[genes]
        edges = np.linspace(log_mean.min(), log_mean.max(), WINDOWS + 1)[1:-1]
        _, window, sizes = np.unique(
            np.digitize(log_mean, edges), return_inverse=True, return_counts=True
        )
        ordered, starts = own[np.lexsort((own, window))], np.cumsum(sizes) - sizes
        medians = (ordered[starts + sizes // 2] + ordered[starts + (sizes - 1) // 2]) / 2
        scores[genes] = own - medians[window]
    return scores


def p_values(distance: Array, null: Array, n_cells: Array) -> Array:
    """The share of shuffled genes, expressed in about as many cells, that reach each distance.

    A pool is too small to resolve the tail. There, distances are measured against their pool's
    95th percentile, and ranked among those of all genes.
    """
    found, genes = np.ones(len(distance)), np.flatnonzero(n_cells)
    if not len(genes):
        return found
    unit = np.ones(len(distance))
    by_cells = genes[np.argsort(n_cells[genes], kind="stable")]
    for pool in np.array_split(by_cells, max(1, len(genes) // GENES_PER_POOL)):
        ordered = np.sort(null[pool])
        found[pool] = share_reaching(ordered, distance[pool])
        unit[pool] = max(ordered[int(len(pool) * (1 - TAIL_SHARE))], 1e-9)
    tail = share_reaching(np.sort((null / unit)[genes]), distance / unit)
    return np.where(found < TAIL_SHARE, np.minimum(tail, TAIL_SHARE), found)


def knee(scores: Array) -> int:
    """How many of the highest scores lie above the knee of their sorted curve."""
    ordered = np.sort(scores)
    gaps = (np.linspace(ordered[0], ordered[-1], len(ordered)) - ordered).clip(min=0) ** 2
    return int(np.sum(ordered > ordered[np.argmax(gaps >= (1 - KNEE_TOLERANCE) * gaps.max())]))
