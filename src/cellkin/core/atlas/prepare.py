"""Everything that the alignment needs from one atlas, learnt once for all its pairs."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from cellkin.core.atlas import model, sam
from cellkin.core.atlas.landmarks import Landmarks, find_landmarks
from cellkin.core.atlas.model import AtlasModel
from cellkin.core.atlas.neighborhoods import neighborhoods
from cellkin.core.atlas.placement import Placement
from cellkin.core.atlas.sam import read_genes
from cellkin.core.atlas.sampling import draw_sample
from cellkin.core.compute.blocks import Rows
from cellkin.core.compute.leiden import leiden
from cellkin.core.compute.matrices import Array
from cellkin.core.parameters import Parameters


@dataclass(frozen=True)
class Hints:
    """What the user knows of an atlas, with a row for each of its cells."""

    groups: Array | None = None  # shape the neighbourhoods and pools, in place of clusters
    batches: Array | None = None
    embedding: Array | None = None


@dataclass(frozen=True)
class PreparedAtlas:
    """An atlas's sample, ready to align. Its arrays have one row for each of `cells`."""

    cells: Array  # rows of the atlas
    expression: csc_array  # unfiltered
    genes: sam.Genes
    weights: Array
    neighbors: Array
    loadings: Array
    pcs: Array  # the cells along the first of those, centred
    clusters: Array
    neighborhoods: csr_array  # empty with landmarks, whose rounds do not use them
    landmarks: Landmarks
    batches: Array | None

    def model(self, parameters: Parameters) -> AtlasModel:
        factors = (self.genes.scale * self.weights)[:, None]
        return AtlasModel(self.loadings[:, : model.PCS] * factors, parameters.min_expression)


def prepare(
    source: Rows, filled: Array, parameters: Parameters, seed: int, hints: Hints
) -> tuple[PreparedAtlas, Placement]:
    """Run SAM on the `filled` cells or a sample of them, and place the rest."""
    rng = np.random.default_rng(seed)
    cells = draw_sample(source, filled, parameters, rng)
    expression, genes = read_genes(source, cells, parameters)
    if hints.embedding is None:
        manifold = sam.assemble(genes, parameters, rng)
    else:
        manifold = sam.from_embedding(genes, hints.embedding[cells], parameters)
    neighbors = manifold.neighbors
    components = sam.all_gene_components(genes, manifold, parameters.loadings, rng)
    clusters = leiden(neighbors, parameters.resolution, rng)
    groups = clusters if hints.groups is None else hints.groups[cells]
    reach = (
        csr_array((1, 1)) if parameters.landmarks else neighborhoods(neighbors, groups, len(filled))
    )
    landmarks = find_landmarks(expression, manifold, groups, parameters)
    batches = (
        None if hints.batches is None else np.unique(hints.batches[cells], return_inverse=True)[1]
    )
    prepared = PreparedAtlas(
        cells,
        expression,
        genes,
        manifold.weights,
        neighbors,
        components.loadings,
        np.ascontiguousarray(components.scores[:, : model.PCS]),
        clusters,
        reach,
        landmarks,
        batches,
    )
    if len(cells) == len(filled):
        return prepared, Placement.whole(cells, neighbors)

    coordinates = hints.embedding
    if coordinates is None:
        coordinates = prepared.model(parameters).coordinates(source)
    by_angle = hints.embedding is None
    return prepared, Placement.by_coordinates(
        filled, cells, coordinates[filled], by_angle, neighbors.shape[1], seed
    )
