"""Nearest neighbours by cosine: exact by blocked products, and approximate in large atlases."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.matrices import Array, graph_of, multiply, unit_rows
from cellkin.core.compute.threads import kernel, map_ranges, ranges

QUERIES_PER_TILE = 256
REFERENCES_PER_TILE = 1024
SCAN_WIDTH = 32

MAX_EXACT = 15_000  # cells; the exact search grows with their square
TARGET_RECALL, TRIAL_QUERIES = 0.97, 1000  # 1,000 trial queries measure that to about 0.005
QUERIES_PER_TASK = 4096
K_MEANS_STEPS, CELLS_PER_CENTRE = 5, 100  # rough centres will do, as the trial measures them


@dataclass(frozen=True)
class Neighbors:
    """Each cell's nearest cells and their cosines, nearest first."""

    cells: Array
    cosines: Array

    @classmethod
    def empty(cls, n_cells: int, k: int) -> Neighbors:
        return cls(np.zeros((n_cells, k), np.int32), np.full((n_cells, k), -np.inf, np.float32))


def nearest(queries: Array, references: Array, k: int) -> Neighbors:
    """Find each query's `k` references of highest product: their cosine, for unit rows."""
    found = Neighbors.empty(len(queries), min(k, len(references)))

    def search(rows: slice) -> None:
        numbers = np.arange(rows.start, rows.stop)
        for columns in ranges(len(references), REFERENCES_PER_TILE):
            tile = queries[rows] @ references[columns].T
            _offer_tile(tile, numbers, columns.start, found.cells, found.cosines)

    map_ranges(search, len(queries), QUERIES_PER_TILE)
    return found


def k_means(vectors: Array, centres: Array, steps: int) -> Array:
    """Move unit centres to the mean of their nearest vectors. One that has none becomes 0."""
    for _ in range(steps):
        members = graph_of(nearest(vectors, centres, 1).cells, 1.0, len(centres))
        centres = unit_rows(multiply(members.T.tocsr(), vectors))
    return centres


def far_apart(vectors: Array, count: int) -> Array:
    """Each time, take the row farthest from those taken. Any distinct type gets one."""
    taken, closest = [0], vectors @ vectors[0]
    for _ in range(count - 1):
        taken.append(int(np.argmin(closest)))
        closest = np.maximum(closest, vectors @ vectors[taken[-1]])
    return np.array(taken)


def approximate(vectors: Array, k: int, rng: np.random.Generator) -> Array:
    """Each vector's `k` nearest among them all, sought only in the k-means clusters nearest to it.

    How many clusters that takes is measured on a trial of exact searches, so the recall holds
    whatever the data are like.
    """
    n_lists = int(np.sqrt(len(vectors)))
    drawn = vectors[rng.permutation(len(vectors))[: n_lists * CELLS_PER_CENTRE]]
    centres = k_means(drawn, drawn[:n_lists], K_MEANS_STEPS)
    home = nearest(vectors, centres, 1).cells[:, 0]
    trial = drawn[-TRIAL_QUERIES:]
    list_ranks = np.argsort(np.argsort(-trial @ centres.T, axis=1), axis=1)
    needed = np.take_along_axis(list_ranks, home[nearest(trial, vectors, k).cells], axis=1)
    sizes = np.bincount(home, minlength=n_lists)
    enough_for_k = int(np.searchsorted(np.cumsum(np.sort(sizes)), k))
    n_probes = max(int(np.quantile(needed, TARGET_RECALL)), enough_for_k) + 1

    order = np.argsort(home, kind="stable").astype(np.int32)
    ordered, bounds = vectors[order], np.concatenate([[0], np.cumsum(sizes)])
    found = Neighbors.empty(len(vectors), k)

    def search(rows: slice) -> None:
        probes = graph_of(nearest(ordered[rows], centres, n_probes).cells, 1.0, n_lists).tocsc()
        # The most probed lists go first, as they raise the floors soonest.
        for number in np.argsort(-np.diff(probes.indptr), kind="stable"):
            asking = (
                probes.indices[probes.indptr[number] : probes.indptr[number + 1]].astype(np.int64)
                + rows.start
            )
            for part in ranges(len(asking), 2 * QUERIES_PER_TILE):
                tile = ordered[asking[part]] @ ordered[bounds[number] : bounds[number + 1]].T
                _offer_tile(tile, asking[part], bounds[number], found.cells, found.cosines)

    map_ranges(search, len(vectors), QUERIES_PER_TASK)
    return order[found.cells][np.argsort(order)]


def directions(coordinates: Array, by_angle: bool = True) -> Array:
    """Unit vectors whose cosines compare centred coordinates by angle, or else by distance."""
    if not by_angle:
        # Seen from a point above the centre, small angles are distances. Two axes then suffice.
        height = 2 * np.sqrt(np.mean(np.sum(coordinates**2, axis=1)))
        coordinates = np.pad(coordinates, ((0, 0), (0, 1)), constant_values=height)
    return unit_rows(coordinates)


def own_neighbors(coordinates: Array, k: int, by_angle: bool = True, seed: int = 0) -> Array:
    """Each cell's `k` nearest cells of its own atlas, itself first."""
    vectors = directions(coordinates, by_angle)
    if len(vectors) <= MAX_EXACT:
        cells = nearest(vectors, vectors, k).cells
    else:
        cells = approximate(vectors, k, np.random.default_rng(seed))
    # Among identical cells, a cell need not find itself first, or at all.
    own = np.arange(len(cells), dtype=np.int32)[:, None]
    others = np.take_along_axis(cells, np.argsort(cells == own, axis=1, kind="stable"), axis=1)
    return np.hstack([own, others[:, :-1]])


def averaging_graph(neighbors: Array) -> csr_array:
    """The matrix that averages over each cell's neighbours."""
    return graph_of(neighbors, 1 / neighbors.shape[1], len(neighbors))


@kernel
def _offer_tile(tile: Array, queries: Array, offset: int, cells: Array, cosines: Array) -> None:
    for row in range(tile.shape[0]):
        best_cells, best = cells[queries[row]], cosines[queries[row]]
        floor = best[-1]
        for start in range(0, tile.shape[1], SCAN_WIDTH):
            chunk = tile[row, start : start + SCAN_WIDTH]
            # Counting is SIMD, and most chunks hold nothing above the floor.
            above = np.int32(0)
            for column in range(chunk.size):
                above = np.int32(above + (chunk[column] > floor))
            if above:
                for column in range(chunk.size):
                    if chunk[column] > floor:
                        insert(best_cells, best, offset + start + column, chunk[column])
                        floor = best[-1]


@kernel
def insert(items: Array, values: Array, item: int, value: float) -> None:
    """Put an item into lists sorted by falling value, behind its equals; the last drops out."""
    place = values.size - 1
    while place > 0 and values[place - 1] < value:
        items[place], values[place] = items[place - 1], values[place - 1]
        place -= 1
    items[place], values[place] = item, value
