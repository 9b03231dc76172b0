"""Carrying what was learnt on a sample over to every cell of its atlas."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import directions, nearest, own_neighbors
from cellkin.core.compute.products import heaviest_of_product, with_totals

ANCHORS = 8


@dataclass(frozen=True)
class Placement:
    """Where an atlas's cells lie among those of its sample. A sampled cell stands for itself."""

    cells: Array  # the rows of the atlas that have any counts
    sampled: Array  # the sample's places among those
    anchors: csr_array  # cells by sample, nearest first, summing to 1
    neighbors: Array  # among all the cells

    @classmethod
    def whole(cls, cells: Array, neighbors: Array) -> "Placement":
        """For a sample that is the whole atlas."""
        places = np.arange(len(cells), dtype=np.int32)
        return cls(cells, places, matrices.graph_of(places[:, None], 1.0, len(cells)), neighbors)

    @classmethod
    def by_coordinates(
        cls, cells: Array, sample: Array, coordinates: Array, by_angle: bool, k: int, seed: int
    ) -> "Placement":
        sampled = np.searchsorted(cells, sample).astype(np.int32)
        coordinates = coordinates - coordinates[sampled].mean(axis=0)
        vectors = directions(coordinates, by_angle)
        closest = nearest(vectors, vectors[sampled], ANCHORS).cells
        weights = np.tile(1 / np.arange(2, closest.shape[1] + 2, dtype=np.float32), (len(cells), 1))
        closest[sampled, 0], weights[sampled, 1:] = np.arange(len(sampled)), 0
        anchors = matrices.normalize_rows(matrices.graph_of(closest, weights, len(sampled)))
        return cls(cells, sampled, anchors, own_neighbors(coordinates, k, by_angle, seed))

    def values(self, of_sample: Array) -> Array:
        """Rows of numbers, averaged over each cell's anchors."""
        return matrices.multiply(self.anchors, of_sample)

    def labels(self, of_sample: Array) -> Array:
        return of_sample[self.anchors.indices[self.anchors.indptr[:-1]]]

    def edges(self, of_sample: csr_array, other: "Placement", k: int) -> csr_array:
        """Each cell's edges into another species, which end on that species' sample."""
        edges = of_sample
        if len(self.sampled) < len(self.cells):
            totals = self.anchors @ matrices.reduce_rows(np.add, of_sample)
            # Each voter has an equal say, or a firmly aligned type would draw in its neighbours.
            ends = heaviest_of_product(self.anchors, matrices.normalize_rows(of_sample), k)
            edges = with_totals(ends, totals)
        return csr_array(
            (edges.data, other.sampled[edges.indices], edges.indptr),
            (len(self.cells), len(other.cells)),
        )
