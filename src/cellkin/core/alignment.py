"""The alignment loop for one pair of species."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from cellkin.core import batches, gene_graph, matrices, refinement
from cellkin.core.atlas import Prepared
from cellkin.core.correlation import correlate
from cellkin.core.matrices import Array
from cellkin.core.mutual import match_cells
from cellkin.core.neighbors import averaging_graph
from cellkin.core.parameters import Parameters
from cellkin.core.translation import JointSpace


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
    space = JointSpace(a, b, linked, parameters)
    edges, history = None, []
    for round_number in range(1, parameters.iterations + 1):
        coordinates = space.coordinates(graph)
        vectors = refinement.clean_vectors((a, b), coordinates, edges, parameters)
        vectors = batches.remove_shifts((a, b), vectors, parameters.k)
        matches = match_cells(vectors, (a.neighborhoods, b.neighborhoods), parameters.k)
        last = round_number == parameters.iterations
        if last and parameters.best_guess:
            edges = refinement.best_guesses((a, b), matches, parameters)
        else:
            edges = refinement.weigh_by_similarity(matches, parameters.similarity_power)
        if not last:
            correlation = correlate(linked, (a.genes.values, b.genes.values), within, edges)
            graph = matrices.with_values(linked, correlation)
        history.append(_mean_alignment(edges, parameters.k))
    assert edges is not None
    correlation = correlate(homology, (a.expression, b.expression), within, edges)
    return Aligned(edges, coordinates, correlation, history)


def _mean_alignment(edges: tuple[csr_array, csr_array], k: int) -> float:
    return float((edges[0].sum() + edges[1].sum()) / (k * sum(edges[0].shape)))
