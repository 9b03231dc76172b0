"""Nearest neighbours by cosine."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.matrices import Array, graph_of, unit_rows
from cellkin.core.threads import kernel, map_ranges, ranges

QUERIES_PER_TILE = 256
REFERENCES_PER_TILE = 1024
SCAN_WIDTH = 32


@dataclass(frozen=True)
class Neighbors:
    """Each cell's nearest cells and their cosines, nearest first."""

    cells: Array
    cosines: Array


def nearest(queries: Array, references: Array, k: int) -> Neighbors:
    """Find each query's `k` nearest references exactly. Rows must have unit length."""
    shape = len(queries), min(k, len(references))
    found = Neighbors(np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32))

    def search(rows: slice) -> None:
        for columns in ranges(len(references), REFERENCES_PER_TILE):
            tile = queries[rows] @ references[columns].T
            _offer_tile(tile, columns.start, found.cells[rows], found.cosines[rows])

    map_ranges(search, len(queries), QUERIES_PER_TILE)
    return found


def directions(coordinates: Array, by_angle: bool = True) -> Array:
    """Unit vectors whose cosines compare centred coordinates by angle, or else by distance."""
    if not by_angle:
        # Seen from a point above the centre, small angles are distances. Two axes then suffice.
        height = 2 * np.sqrt(np.mean(np.sum(coordinates**2, axis=1)))
        coordinates = np.pad(coordinates, ((0, 0), (0, 1)), constant_values=height)
    return unit_rows(coordinates)


def own_neighbors(coordinates: Array, k: int, by_angle: bool = True) -> Array:
    """Each cell's `k` nearest cells of its own atlas, itself first."""
    vectors = directions(coordinates, by_angle)
    cells = nearest(vectors, vectors, k).cells
    # Among identical cells, a cell need not find itself first, or at all.
    own = np.arange(len(cells), dtype=np.int32)[:, None]
    others = np.take_along_axis(cells, np.argsort(cells == own, axis=1, kind="stable"), axis=1)
    return np.hstack([own, others[:, :-1]])


def averaging_graph(neighbors: Array) -> csr_array:
    """The matrix that averages over each cell's neighbours."""
    return graph_of(neighbors, 1 / neighbors.shape[1], len(neighbors))


@kernel
def _offer_tile(tile: Array, offset: int, cells: Array, cosines: Array) -> None:
    for row in range(tile.shape[0]):
        best_cells, best = cells[row], cosines[row]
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
