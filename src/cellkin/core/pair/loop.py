"""The alignment loop for one pair of species."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas import pooling
from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import averaging_graph
from cellkin.core.pair import batches, gene_graph, transport
from cellkin.core.pair.correlation import correlate, correlate_profiles
from cellkin.core.pair.marker_space import MarkerSpace, borrowed_shares
from cellkin.core.pair.model import PairModel
from cellkin.core.pair.mutual import match_cells
from cellkin.core.pair.translation import JointSpace
from cellkin.core.parameters import Parameters

Edges = tuple[csr_array, csr_array]

MATCHED_POWER = 0.5  # softens the alignment, so that weakly matched types still teach a little


@dataclass(frozen=True)
class Aligned:
    """One aligned pair. Tuples hold the first species' part, then the second's."""

    model: PairModel
    correlation: Array  # for each edge of the homology graph
    history: list[float]  # mean alignment after each round
    borrowed: tuple[float, float]  # how far each took its baseline from the other


def align_pair(
    a: PreparedAtlas, b: PreparedAtlas, homology: csr_array, parameters: Parameters
) -> Aligned:
    """Match cells through homologous genes, reweigh the genes by the matches, and repeat."""
    linked = gene_graph.between(homology, a.genes.scale > 0, b.genes.scale > 0)
    steps = (LandmarkSteps if parameters.landmarks else PublishedSteps)(a, b, linked, parameters)
    history = []
    for round_number in range(1, parameters.iterations + 1):
        last = round_number == parameters.iterations
        edges = steps.match(all_cells=last)
        history.append(_mean_alignment(edges, parameters.k))
        if not last:
            steps.reweigh(edges)
    correlation = correlate(homology, (a.expression, b.expression), _within(a, b), edges)
    model = PairModel(edges, parameters.k)
    return Aligned(model, correlation, history, steps.borrowed)


class PublishedSteps:
    """SAMap's round: every cell counts the same, and mutual neighbourhoods match them by PCs."""

    borrowed = 0.0, 0.0

    def __init__(
        self, a: PreparedAtlas, b: PreparedAtlas, linked: csr_array, parameters: Parameters
    ) -> None:
        self.a, self.b, self.linked, self.k = a, b, linked, parameters.k
        self.space = JointSpace(a, b, linked)
        self.current = self.space.coordinates(linked)

    def match(self, all_cells: bool) -> Edges:
        vectors = matrices.unit_rows(self.current[0]), matrices.unit_rows(self.current[1])
        vectors = batches.remove_shifts((self.a, self.b), vectors, self.k)
        return match_cells(vectors, (self.a.neighborhoods, self.b.neighborhoods), self.k)

    def reweigh(self, edges: Edges) -> None:
        genes = self.a.genes.values, self.b.genes.values
        correlation = correlate(self.linked, genes, _within(self.a, self.b), edges)
        self.current = self.space.coordinates(matrices.with_values(self.linked, correlation))


class LandmarkSteps:
    """The default's round: every type counts the same, and transport matches cells by markers."""

    def __init__(
        self, a: PreparedAtlas, b: PreparedAtlas, linked: csr_array, parameters: Parameters
    ) -> None:
        self.atlases, self.linked, self.parameters = (a, b), linked, parameters
        self.borrowed = borrowed_shares(a, b) if parameters.borrow_baseline else (0.0, 0.0)
        self.space = MarkerSpace(a, b, linked, self.borrowed)
        self.centres = a.landmarks.weights, b.landmarks.weights
        self.correlation: Array | None = None

    def match(self, all_cells: bool) -> Edges:
        """Edges between all cells, or only the landmarks, which are enough to learn from."""
        k = self.parameters.k
        vectors = self.space.vectors(self.centres, self.correlation, all_cells)
        if all_cells:
            vectors = batches.remove_shifts(self.atlases, vectors, k)
        first, second = (
            _points(atlas, own, all_cells) for atlas, own in zip(self.atlases, vectors, strict=True)
        )
        # All cells of one sorted type should go to one partner, whatever the demand for it.
        balance = self.parameters.balance * (1 - sum(self.borrowed))
        return transport.match_points(first, second, balance, k)

    def reweigh(self, edges: Edges) -> None:
        matched = [
            atlas.landmarks.weights * matrices.reduce_rows(np.add, out) ** MATCHED_POWER
            for atlas, out in zip(self.atlases, edges, strict=True)
        ]
        self.centres = shared_centres(matched, edges)
        self.correlation = correlate_profiles(
            self.space.graph, self.space.profiles, edges, np.concatenate(matched)
        )


def shared_centres(weights: list[Array], edges: Edges) -> tuple[Array, Array]:
    """Weights that centre both species on the same types: each edge counts at both of its ends."""
    first, second = (
        weights[side] + weights[1 - side] @ matrices.normalize_rows(edges[1 - side])
        for side in (0, 1)
    )
    return first / first.sum(), second / second.sum()


def _points(atlas: PreparedAtlas, vectors: Array, all_cells: bool) -> transport.Points:
    own = atlas.landmarks
    if all_cells:
        return transport.Points(vectors, own.cells, own.weights, own.pooling)
    rows = np.arange(len(vectors))
    return transport.Points(vectors, rows, own.weights, pooling.identity(len(rows)))


def _within(a: PreparedAtlas, b: PreparedAtlas) -> Edges:
    return averaging_graph(a.neighbors), averaging_graph(b.neighbors)


def _mean_alignment(edges: Edges, k: int) -> float:
    return float((edges[0].sum() + edges[1].sum()) / (k * sum(edges[0].shape)))
