"""Step 2, the self-assembling manifold (SAM): gene weights and a neighbour graph that refine each other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.blocks import Rows, take
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.neighbors import averaging_graph, own_neighbors
from cellkin.core.compute.pca import Components, principal_components
from cellkin.core.compute.threads import map_ranges
from cellkin.core.parameters import Parameters
from cellkin.errors import InputError

CLIP = 10  # SAM's, in deviations: a gene in one cell must not make a PC
MAX_ROUNDS = 10  # as published
TOLERANCE = 0.01  # as published, for the root mean square of the weights' change
GENES_IN_CAP = 50  # SAM's: the genes whose mean merit is the top of the scale
COLD_STEPS = 3  # of subspace iteration from noise; later rounds start from the last PCs


@dataclass(frozen=True)
class Genes:
    """An atlas's expressed genes. A filtered gene keeps its column, empty and with scale 0."""

    values: csc_array
    mean: Array
    scale: Array  # 1 / standard deviation

    @property
    def dispersion(self) -> Array:
        """Variance over mean."""
        return matrices.reciprocal(self.mean * self.scale**2)

    def most_dispersed(self, count: int) -> Array:
        return self.best(self.dispersion, count)

    def best(self, merit: Array, count: int) -> Array:
        ranked = np.argsort(-merit, kind="stable")
        return np.sort(ranked[self.scale[ranked] > 0][:count])

    def standardized(self, genes: Array, weights: Array) -> csc_array:
        """These genes over their deviation, clipped and weighted. Centring is left to the PCA."""
        chosen = matrices.scale_rows(self.values[:, genes], self.scale[genes])
        # Only a gene in over 99% of cells could reach the lower clip, which would cost sparsity.
        ceilings = (self.mean[genes] * self.scale[genes] + CLIP).astype(np.float32)
        np.minimum(chosen.data, np.repeat(ceilings, np.diff(chosen.indptr)), out=chosen.data)
        return matrices.scale_rows(chosen, weights[genes])


@dataclass(frozen=True)
class Manifold:
    """What SAM learns about one atlas."""

    weights: Array
    neighbors: Array
    scores: Array


def read_genes(source: Rows, cells: Array, parameters: Parameters) -> tuple[csc_array, Genes]:
    """These cells' expression, whole and filtered."""
    expression = take(source, cells).tocsc()
    return expression, filter_genes(expression, parameters)


def filter_genes(expression: csc_array, parameters: Parameters) -> Genes:
    """Zero the low values, and empty the genes that nearly every cell expresses."""
    values = matrices.keep_entries(expression, expression.data > parameters.min_expression)
    n_expressing = np.diff(values.indptr)
    selective = n_expressing <= parameters.max_expressed_share * values.shape[0]
    if not selective.all():
        values = matrices.keep_entries(values, np.repeat(selective, n_expressing))
    mean, variance = matrices.gene_moments(values)
    if np.count_nonzero(variance) < 2:
        raise InputError(
            "Fewer than two genes are expressed in some cells and not in others, so cells cannot "
            "be told apart. Give counts of all genes, neither imputed nor smoothed."
        )
    return Genes(values, mean, matrices.reciprocal(np.sqrt(variance)))


def assemble(genes: Genes, parameters: Parameters, rng: np.random.Generator) -> Manifold:
    """Alternate between neighbours from weighted genes and weights from neighbours."""
    usable = genes.scale > 0
    weights = usable.astype(np.float32)
    chosen = genes.most_dispersed(parameters.sam_genes)
    scores = None
    for _ in range(MAX_ROUNDS):
        scores = principal_components(
            genes.standardized(chosen, weights),
            parameters.sam_pcs,
            rng,
            steps=COLD_STEPS if scores is None else 1,
            start=scores,
        ).scores
        neighbors = own_neighbors(scores, _neighbor_count(len(scores), parameters))
        merit = _weigh(genes, neighbors, parameters)
        change, weights = np.sqrt(np.mean((merit - weights)[usable] ** 2)), merit
        chosen = genes.best(weights, parameters.sam_genes)
        if change < TOLERANCE:
            break
    assert scores is not None
    return Manifold(weights, neighbors, scores)


def from_embedding(genes: Genes, embedding: Array, parameters: Parameters) -> Manifold:
    """Take the neighbours from the user's own embedding, and only learn the weights."""
    scores = (embedding - embedding.mean(axis=0)).astype(np.float32)
    neighbors = own_neighbors(scores, _neighbor_count(len(scores), parameters), by_angle=False)
    return Manifold(_weigh(genes, neighbors, parameters), neighbors, scores)


def _weigh(genes: Genes, neighbors: Array, parameters: Parameters) -> Array:
    weigh = {"sam": dispersion_weights, "triku": triku_weights}[parameters.features]
    return weigh(genes.values, averaging_graph(neighbors))


def _neighbor_count(n_cells: int, parameters: Parameters) -> int:
    # Averages over most of a tiny atlas would be the same everywhere.
    return min(parameters.sam_neighbors, max(2, n_cells // 3))


def dispersion_weights(values: csc_array, averaging: csr_array) -> Array:
    """Weigh each gene by how much its neighbour averages vary, from 0 to 1."""
    columns, graph = matrices.parts(values), matrices.parts(averaging)

    def dispersion(block: slice) -> Array:
        dense = matrices.dense_columns(columns, block, values.shape[0])
        mean, variance = matrices.column_moments(matrices.multiply_block(graph, dense))
        return variance * matrices.reciprocal(np.sqrt(variance + mean**2))

    return capped_weights(
        np.concatenate(map_ranges(dispersion, values.shape[1], matrices.GENES_PER_BLOCK))
    )


def triku_weights(values: csc_array, averaging: csr_array) -> Array:
    """Weigh each gene by its triku score, from 0 to 1."""
    from cellkin.core.triku import distance, selection  # slow to import
    from cellkin.core.triku.neighborhoods import Neighborhoods, without_loops

    graph = without_loops(averaging)
    found = distance.distances(values.tocsr(), Neighborhoods.of(graph))
    measured = found.n_cells >= distance.MIN_CELLS
    corrected = selection.above_usual(found.distances[0], found.mean, measured)
    return capped_weights(corrected * selection.trust(found.n_cells, graph))


def capped_weights(merit: Array) -> Array:
    """Turn merits into weights from 0 to 1, so that no few genes dominate."""
    cap = np.sort(merit)[-GENES_IN_CAP:].mean()
    return np.sqrt(np.clip(merit / (cap if cap > 0 else 1), 0, 1)).astype(np.float32)


def all_gene_components(
    genes: Genes, manifold: Manifold, count: int, rng: np.random.Generator
) -> Components:
    """PCs over every gene, weighted as SAM learnt."""
    matrix = genes.standardized(np.arange(len(genes.scale)), manifold.weights)
    return principal_components(
        matrix, count, rng, steps=COLD_STEPS, start=manifold.scores[:, :count]
    )
