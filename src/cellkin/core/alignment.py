"""The alignment loop for one pair of species."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core import gene_graph, matrices, translation
from cellkin.core.atlas import Prepared
from cellkin.core.correlation import correlate
from cellkin.core.matrices import Array
from cellkin.core.mutual import edge_shares, mutual_edges
from cellkin.core.neighbors import averaging_graph, nearest
from cellkin.core.parameters import Parameters


@dataclass(frozen=True)
class Aligned:
    """One aligned pair. Tuples hold the first species' part, then the second's."""

    edges: tuple[csr_array, csr_array]
    coordinates: tuple[Array, Array]  # the first species' PCs, then the second's
    correlation: Array  # for each edge of the homology graph
    history: list[float]  # mean alignment after each round


def align_pair(a: Prepared, b: Prepared, homology: csr_array, parameters: Parameters) -> Aligned:
    """Match cells through homologous genes, reweigh the genes by the matches, and repeat."""
    within = averaging_graph(a.neighbors), averaging_graph(b.neighbors)
    linked = graph = gene_graph.between(homology, a.genes.scale > 0, b.genes.scale > 0)
    space = JointSpace(a, b, linked)
    history = []
    for round_number in range(1, parameters.iterations + 1):
        coordinates = space.coordinates(graph)
        edges = _match_cells(a, b, coordinates, parameters)
        history.append(_mean_alignment(edges, parameters.k))
        if round_number < parameters.iterations:
            correlation = correlate(linked, (a.genes.values, b.genes.values), within, edges)
            graph = matrices.with_values(linked, correlation)
    correlation = correlate(homology, (a.expression, b.expression), within, edges)
    return Aligned(edges, coordinates, correlation, history)


class JointSpace:
    """Projects both atlases for any weighting of one gene graph."""

    def __init__(self, a: Prepared, b: Prepared, linked: csr_array) -> None:
        self.a, self.b = a, b
        self.by_cell = a.genes.values.tocsr(), b.genes.values.tocsr()
        has_edge = np.diff(linked.indptr) > 0, np.diff(linked.tocsc().indptr) > 0
        self.own = [
            matrices.multiply(cells, translation.own_projection(atlas, genes))
            for cells, atlas, genes in zip(self.by_cell, (a, b), has_edge, strict=True)
        ]

    def coordinates(self, graph: csr_array) -> tuple[Array, Array]:
        """Each species' centred coordinates, in the same column order."""
        a_as_b = translation.translated_projection(self.a, self.b, graph)
        b_as_a = translation.translated_projection(self.b, self.a, graph.T.tocsr())
        first = np.hstack([self.own[0], matrices.multiply(self.by_cell[0], a_as_b)])
        second = np.hstack([matrices.multiply(self.by_cell[1], b_as_a), self.own[1]])
        return first - first.mean(axis=0), second - second.mean(axis=0)


def _match_cells(
    a: Prepared, b: Prepared, coordinates: tuple[Array, Array], parameters: Parameters
) -> tuple[csr_array, csr_array]:
    k = parameters.k
    first, second = matrices.unit_rows(coordinates[0]), matrices.unit_rows(coordinates[1])
    forward = edge_shares(nearest(first, second, k), len(second))
    back = edge_shares(nearest(second, first, k), len(first))
    return (
        mutual_edges((forward, back), (a.neighborhoods, b.neighborhoods), (first, second), k),
        mutual_edges((back, forward), (b.neighborhoods, a.neighborhoods), (second, first), k),
    )


def _mean_alignment(edges: tuple[csr_array, csr_array], k: int) -> float:
    return float((edges[0].sum() + edges[1].sum()) / (k * sum(edges[0].shape)))
