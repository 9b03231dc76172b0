"""The marker space: two cells are alike when homologous genes stand out in both."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas import pooling
from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import map_ranges, simd_kernel
from cellkin.core.pair import gene_graph

SHORTFALL = 0.4  # a gene that is on says more than one that is off, which most types share
LENGTH_POWER = 0.7  # at 1, the noise of a cell without markers is stretched until it matches
AXES = 64  # whole bodies lost accuracy with 30
TYPICAL_MATCH = 0.6  # good matches are scaled to this, so that temperatures suit any distance
# An atlas's contrast over the other's. Whole tissues gave 0.7 or more, and most sorted types under 0.6.
SORTED, WHOLE = 0.55, 0.8
GENE_POWER, BORROWED_GENE_POWER = 0.5, 1.5  # levels compare across species only in clear markers
EDGE_POWER, ORTHOLOG_POWER = 2, 8  # and only between a gene and its best homolog
CONSERVED_POWER = 0.5  # of a gene's best correlation; at 1, early mistakes confirm themselves
SEQUENCE_POWER = 0.5  # paralogs often correlate as well as orthologs, so sequences keep a say


@dataclass(frozen=True)
class Scoring:
    """Turns one species' profiles into marker scores."""

    baseline: Array
    scale: Array

    def __call__(self, profiles: Array) -> Array:
        """Overwrite the profiles with their scores."""
        _score(profiles, self.baseline, self.scale, SHORTFALL, LENGTH_POWER)
        return profiles


def borrowed_shares(a: PreparedAtlas, b: PreparedAtlas) -> tuple[float, float]:
    """How far each atlas takes its baseline from the other, as it must if it is one sorted type."""
    ratio = max(a.landmarks.contrast, 1e-9) / max(b.landmarks.contrast, 1e-9)
    first, second = np.interp([ratio, 1 / ratio], [SORTED, WHOLE], [1, 0])
    return float(first), float(second)


class MarkerSpace:
    """Marker vectors of two atlases, over the genes that have a homolog."""

    def __init__(
        self, a: PreparedAtlas, b: PreparedAtlas, linked: csr_array, borrowed: tuple[float, float]
    ) -> None:
        self.landmarks, self.borrowed = (a.landmarks, b.landmarks), borrowed
        first = np.flatnonzero(np.diff(linked.indptr))
        second, columns = np.unique(linked.indices, return_inverse=True)
        pointers = np.append(linked.indptr[first], linked.nnz)
        # The same edges in the same order, without the genes that have none.
        self.graph = csr_array((linked.data, columns, pointers), (len(first), len(second)))
        self.orthologs = gene_graph.balanced(self.graph, ORTHOLOG_POWER)
        self.gene_weights = a.weights[first], b.weights[second]
        self.counts = pooling.shares(a.expression, first), pooling.shares(b.expression, second)
        self.profiles = [
            pooling.profiles(own.pooling[own.cells], counts)
            for own, counts in zip(self.landmarks, self.counts, strict=True)
        ]

    def vectors(
        self, centres: tuple[Array, Array], correlation: Array | None, all_cells: bool
    ) -> tuple[Array, Array]:
        """Vectors of the landmarks or of all cells, whose products compare them across species.

        `centres` weighs each species' landmarks into its baseline. `correlation` is the last
        round's, for each edge of the gene graph.
        """
        graph, conserved = self.graph, [np.ones(size) for size in self.graph.shape]
        if correlation is not None:
            graph = matrices.with_values(graph, np.maximum(correlation, 0))
            conserved = [matrices.reduce_rows(np.maximum, g) for g in (graph, graph.T.tocsr())]
            by_sequence = gene_graph.relative_weights(self.graph) ** SEQUENCE_POWER
            graph = matrices.with_values(graph, graph.data * by_sequence)
        # A sorted type has no contrast to learn from, so it keeps to the sequences' best homologs.
        borrowed = sum(self.borrowed)
        bridge = (1 - borrowed) * gene_graph.balanced(graph, EDGE_POWER) + borrowed * self.orthologs
        scorings = [self._scoring(side, centres[side], conserved[side]) for side in (0, 1)]
        scores = [scorings[side](self.profiles[side].copy()) for side in (0, 1)]
        axes = shared_axes(scores, bridge, [own.weights for own in self.landmarks])
        if all_cells:
            return self._project(0, scorings[0], axes[0]), self._project(1, scorings[1], axes[1])
        return scores[0] @ axes[0], scores[1] @ axes[1]

    def _scoring(self, side: int, centre: Array, conserved: Array) -> Scoring:
        other = 1 - side
        takes, gives = self.borrowed[side], self.borrowed[other]
        translate = matrices.normalize_rows(self.orthologs.T.tocsr() if side else self.orthologs)

        def mean(of: int, weights: Array) -> Array:
            return weights.astype(np.float32) @ self.profiles[of]

        keeps = 1 - takes - gives
        baseline = keeps * mean(side, centre) + gives * mean(side, self.landmarks[side].weights)
        baseline += takes * (translate @ mean(other, self.landmarks[other].weights))
        weights = (1 - takes) * self.gene_weights[side]
        weights += takes * (translate @ self.gene_weights[other])
        scale = weights ** (keeps * GENE_POWER + (1 - keeps) * BORROWED_GENE_POWER)
        scale *= keeps * conserved**CONSERVED_POWER + 1 - keeps
        return Scoring(baseline, scale)

    def _project(self, side: int, scoring: Scoring, axes: Array) -> Array:
        """Every cell's vector. Only a few cells' profiles are held at a time."""
        graph = self.landmarks[side].pooling
        arrays = matrices.parts(graph), matrices.parts(self.counts[side])

        def project(rows: slice) -> Array:
            profiles = np.zeros((rows.stop - rows.start, len(axes)), np.float32)
            pooling.pool(*arrays, rows.start, profiles)
            return scoring(profiles) @ axes

        return np.vstack(map_ranges(project, graph.shape[0], pooling.ROWS_PER_TASK))


def shared_axes(scores: list[Array], bridge: csr_array, weights: list[Array]) -> list[Array]:
    """Genes by axes for each species, such that products along them stand for `a @ bridge @ b`.

    They come from the singular vectors of that product between the weighted landmarks.
    """
    carried = matrices.multiply(bridge, scores[1].T)
    similarity = scores[0] @ carried
    typical = np.quantile(np.r_[similarity.max(axis=0), similarity.max(axis=1)], 0.75)
    roots = [np.sqrt(own)[:, None] for own in weights]
    weighted = roots[0] * similarity * roots[1].T
    squares, left = np.linalg.eigh(weighted @ weighted.T)  # a third of the time of an SVD
    lengths, left = np.sqrt(np.maximum(squares[::-1], 0)), left[:, ::-1]
    count = np.count_nonzero(lengths[:AXES] > 1e-4 * lengths[0])
    right = left[:, :count].T @ weighted / lengths[:count, None]
    scale = np.sqrt(TYPICAL_MATCH * matrices.reciprocal(typical * lengths[:count]))
    first = carried @ (roots[1] * right.T * scale).astype(np.float32)
    second = scores[0].T @ (roots[0] * left[:, :count] * scale).astype(np.float32)
    return [first, matrices.multiply(bridge.T.tocsr(), second)]


@simd_kernel
def _score(profiles: Array, baseline: Array, scale: Array, shortfall: float, power: float) -> None:
    for row in range(profiles.shape[0]):
        scores, square = profiles[row], np.float32(1e-12)
        for gene in range(scores.size):
            rise = scores[gene] - baseline[gene]
            scores[gene] = max(rise, np.float32(shortfall) * rise) * scale[gene]
            square += scores[gene] * scores[gene]
        factor = np.float32(square ** (-power / 2))
        for gene in range(scores.size):
            scores[gene] *= factor
