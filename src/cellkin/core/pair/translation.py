"""Step 4, the joint space: each cell's own PCs, beside the other species' PCs of its translated genes."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import map_ranges, simd_kernel
from cellkin.core.pair import gene_graph

TARGETS_PER_TASK = 1024


class JointSpace:
    """Projects two atlases for any weighting of one gene graph."""

    def __init__(self, a: PreparedAtlas, b: PreparedAtlas, linked: csr_array) -> None:
        self.a, self.b = a, b
        self.by_cell = a.genes.values.tocsr(), b.genes.values.tocsr()
        has_edge = np.diff(linked.indptr) > 0, np.diff(linked.tocsc().indptr) > 0
        self.own = [
            matrices.multiply(cells, own_projection(atlas, genes))
            for cells, atlas, genes in zip(self.by_cell, (a, b), has_edge, strict=True)
        ]

    def coordinates(self, graph: csr_array) -> tuple[Array, Array]:
        """Each species' centred coordinates, in the same column order."""
        a_as_b = translated_projection(self.a, self.b, graph)
        b_as_a = translated_projection(self.b, self.a, graph.T.tocsr())
        first = np.hstack([self.own[0], matrices.multiply(self.by_cell[0], a_as_b)])
        second = np.hstack([matrices.multiply(self.by_cell[1], b_as_a), self.own[1]])
        return first - first.mean(axis=0), second - second.mean(axis=0)


def own_projection(atlas: PreparedAtlas, used: Array | int = 1) -> Array:
    """Genes by PCs: from expression to the atlas's own PCs, through the genes marked as used."""
    return atlas.loadings * (atlas.genes.scale * atlas.weights * used)[:, None]


def translated_projection(source: PreparedAtlas, target: PreparedAtlas, graph: csr_array) -> Array:
    """Source genes by target PCs, with homology, scales and loadings folded into one matrix."""
    mixtures = matrices.normalize_rows(gene_graph.sharpen(graph).T.tocsr())
    weighted = (source.genes.scale * source.weights)[mixtures.indices]
    mixtures = matrices.with_values(mixtures, mixtures.data * weighted)
    scale = matrices.reciprocal(np.sqrt(mixture_variances(source, mixtures)))
    mixtures = matrices.scale_rows(mixtures, scale * target.weights)
    return matrices.multiply(mixtures.T.tocsr(), target.loadings)


def mixture_variances(source: PreparedAtlas, mixtures: csr_array) -> Array:
    """The variance over cells of each row's weighted sum of genes."""
    n_cells = len(source.cells)
    recipes, genes = matrices.parts(mixtures), matrices.parts(source.genes.values)
    sums, squares = np.zeros((2, mixtures.shape[0]))

    def add(rows: slice) -> None:
        scratch = np.zeros(n_cells, np.float32)
        _mixture_powers(*recipes, *genes, rows.start, scratch, sums[rows], squares[rows])

    map_ranges(add, len(sums), TARGETS_PER_TASK)
    return matrices.mean_and_variance(sums, squares, n_cells)[1]


@simd_kernel
def _mixture_powers(
    pointers: Array,
    genes: Array,
    shares: Array,
    gene_pointers: Array,
    cells: Array,
    values: Array,
    first: int,
    mixed: Array,
    sums: Array,
    squares: Array,
) -> None:
    for row in range(sums.size):
        start, stop = pointers[first + row], pointers[first + row + 1]
        if start == stop:
            continue
        for edge in range(start, stop):
            gene, share = genes[edge], shares[edge]
            for entry in range(gene_pointers[gene], gene_pointers[gene + 1]):
                mixed[np.uint32(cells[entry])] += share * values[entry]
        total = square = 0.0
        for cell in range(mixed.size):
            value = np.float64(mixed[cell])
            total += value
            square += value * value
            mixed[cell] = 0
        sums[row], squares[row] = total, square
