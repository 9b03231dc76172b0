"""Placing cells among those of a sample: the rest of a large atlas, or new cells."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import Neighbors, directions, nearest, own_neighbors

ANCHORS = 8  # enough to outvote a stray cell; weights fall with rank, so a rare type keeps its own


@dataclass(frozen=True)
class Placement:
    """Where cells lie among those of the sample. A cell's *anchors* are the nearest of those."""

    cells: Array  # the rows of the atlas that have any counts
    sampled: Array  # the sample's places among those, if it is part of them
    anchors: csr_array  # cells by sample, nearest first, summing to 1
    neighbors: Array  # among all the cells

    @classmethod
    def whole(cls, cells: Array, neighbors: Array) -> Placement:
        """For a sample that is the whole atlas."""
        places = np.arange(len(cells), dtype=np.int32)
        return cls(cells, places, matrices.graph_of(places[:, None], 1.0, len(cells)), neighbors)

    @classmethod
    def by_coordinates(
        cls, cells: Array, sample: Array, coordinates: Array, by_angle: bool, k: int, seed: int
    ) -> Placement:
        """For an atlas of which the rows `sample` were sampled."""
        sampled = np.searchsorted(cells, sample).astype(np.int32)
        coordinates = coordinates - coordinates[sampled].mean(axis=0)
        vectors = directions(coordinates, by_angle)
        found = nearest(vectors, vectors[sampled], ANCHORS)
        found.cells[sampled, 0] = np.arange(len(sampled))
        anchors = weigh_anchors(found, sampled, len(sampled))
        return cls(cells, sampled, anchors, own_neighbors(coordinates, k, by_angle, seed))

    @property
    def is_whole(self) -> bool:
        return len(self.sampled) == len(self.cells)

    def values(self, of_sample: Array) -> Array:
        """Rows of numbers, averaged over each cell's anchors."""
        return matrices.multiply(self.anchors, of_sample)

    def labels(self, of_sample: Array) -> Array:
        """What each cell's nearest anchor has."""
        return of_sample[self.anchors.indices[self.anchors.indptr[:-1]]]


def weigh_anchors(found: Neighbors, in_sample: Array, n_sample: int) -> csr_array:
    """Weigh the nearest sampled cells by rank. The cells `in_sample` stand for themselves."""
    closest = found.cells[:, :ANCHORS]
    weights = np.tile(1 / np.arange(2, closest.shape[1] + 2, dtype=np.float32), (len(closest), 1))
    weights[in_sample, 1:] = 0
    return matrices.normalize_rows(matrices.graph_of(closest, weights, n_sample))
