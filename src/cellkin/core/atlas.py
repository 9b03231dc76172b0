"""Everything that the alignment needs from one atlas, learnt once for all its pairs."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from cellkin.core import sam
from cellkin.core.expression import Rows, take
from cellkin.core.matrices import Array
from cellkin.core.neighborhoods import leiden, neighborhoods
from cellkin.core.parameters import Parameters


@dataclass(frozen=True)
class Prepared:
    """One atlas, ready to align. Its arrays have one row for each of `cells`."""

    cells: Array  # the rows of the atlas that take part
    expression: csc_array  # unfiltered
    genes: sam.Genes
    weights: Array
    neighbors: Array
    loadings: Array
    clusters: Array
    neighborhoods: csr_array
    batches: Array | None


@dataclass(frozen=True)
class Hints:
    """What the user knows of an atlas, with a row for each of its cells."""

    groups: Array | None = None  # cap the neighbourhoods, in place of clusters
    batches: Array | None = None
    embedding: Array | None = None


def prepare(
    source: Rows, cells: Array, parameters: Parameters, seed: int, hints: Hints
) -> Prepared:
    """Run SAM on these cells and find their neighbourhoods."""
    rng = np.random.default_rng(seed)
    expression = take(source, cells).tocsc()
    genes = sam.filter_genes(expression, parameters)
    if hints.embedding is None:
        manifold = sam.assemble(genes, parameters, rng)
    else:
        manifold = sam.from_embedding(genes, hints.embedding[cells], parameters)
    loadings = sam.all_gene_components(genes, manifold, parameters.loadings, rng).loadings
    clusters = leiden(manifold.neighbors, parameters.resolution, rng)
    reach = neighborhoods(
        manifold.neighbors, clusters if hints.groups is None else hints.groups[cells]
    )
    batches = None if hints.batches is None else hints.batches[cells]
    return Prepared(
        cells,
        expression,
        genes,
        manifold.weights,
        manifold.neighbors,
        loadings,
        clusters,
        reach,
        batches,
    )
