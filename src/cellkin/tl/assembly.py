"""Putting the aligned pairs together as one AnnData. docs/result.md lists its slots."""

from collections.abc import Mapping
from dataclasses import asdict

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import block_array, block_diag, csr_array, csr_matrix

from cellkin import __version__, keys
from cellkin.core import matrices, null, stitching
from cellkin.core.alignment import Aligned
from cellkin.core.atlas import Prepared
from cellkin.core.parameters import Parameters
from cellkin.homology.sources import Pair
from cellkin.tl import annotation
from cellkin.tl.inputs import Species

MIN_DISTANCE = 1e-6  # a stored 0 would read as no edge


def assemble(
    species: Mapping[str, Species],
    prepared: Mapping[str, Prepared],
    homology: Mapping[Pair, csr_array],
    aligned: Mapping[Pair, Aligned],
    parameters: Parameters,
) -> ad.AnnData:
    """Everything of the result but `X`, the UMAP and the null."""
    names, k = list(species), parameters.k
    sizes = [len(one.atlas.obs) for one in species.values()]
    starts = np.cumsum([0, *sizes])
    rows = np.concatenate([prepared[name].cells + starts[n] for n, name in enumerate(names)])

    def spread(values: np.ndarray, fill: float = 0) -> np.ndarray:
        """From the cells that took part to all cells: empty ones keep a row."""
        whole = np.full((starts[-1], *values.shape[1:]), fill, values.dtype)
        whole[rows] = values
        return whole

    def spread_graph(graph: csr_array) -> csr_matrix:
        pointers = np.concatenate([[0], spread(np.diff(graph.indptr)).cumsum()])
        shape = starts[-1], starts[-1]
        return csr_matrix((graph.data, rows[graph.indices], pointers), shape).sorted_indices()

    edges = {pair: one.edges[0] for pair, one in aligned.items()}
    edges |= {(b, a): one.edges[1] for (a, b), one in aligned.items()}
    by_species = spread(np.vstack([_alignment(name, prepared, edges, k) for name in names]))
    partners = np.repeat([sum(a == name for a, _ in edges) for name in names], sizes)
    clusters = spread(np.concatenate([prepared[name].clusters for name in names]), -1)
    obs = annotation.cell_table(species, by_species.sum(axis=1) / partners, clusters)

    genes = _both_ways(homology, names, [len(one.atlas.var) for one in species.values()])
    correlations = {
        pair: matrices.with_values(homology[pair], one.correlation) for pair, one in aligned.items()
    }
    weights = np.concatenate([prepared[name].weights for name in names])
    joint = ad.AnnData(obs=obs, var=annotation.gene_table(species, weights, genes))
    joint.varp[keys.HOMOLOGY] = genes
    joint.varp[keys.CORRELATION] = _both_ways(
        correlations, names, [len(one.atlas.var) for one in species.values()]
    )

    joint.obsp[keys.GRAPH] = graph = spread_graph(_stitch(names, prepared, edges, k))
    distances = np.maximum(1 - graph.data, MIN_DISTANCE)
    joint.obsp[keys.DISTANCES] = csr_matrix(
        (distances, graph.indices, graph.indptr), copy=True, shape=graph.shape
    )
    own = [prepared[name].neighbors[:, 1:] for name in names]
    within = block_diag([matrices.graph_of(cells, 1.0, len(cells)) for cells in own], format="csr")
    joint.obsp[keys.WITHIN] = spread_graph(within)
    joint.obsm[keys.ALIGNMENT] = by_species
    joint.obsm[keys.JOINT] = spread(_joint_coordinates(prepared, aligned))
    joint.uns["neighbors"] = {
        "connectivities_key": keys.GRAPH,
        "distances_key": keys.DISTANCES,
        "params": {"n_neighbors": k, "method": "umap", "use_rep": keys.JOINT, "metric": "cosine"},
    }
    joint.uns["log1p"] = {"base": 2}
    joint.uns[keys.RUN] = _record(species, aligned, parameters)
    return joint


def add_null(
    joint: ad.AnnData,
    prepared: Mapping[str, Prepared],
    homology: Mapping[Pair, csr_array],
    seed: int,
) -> None:
    """Store what p-values need, free of labels."""
    profiles = np.zeros((joint.n_obs, null.PCS), np.float32)
    for name, atlas in prepared.items():
        profiles[np.flatnonzero(joint.obs[keys.SPECIES] == name)[atlas.cells]] = null.profiles(
            atlas
        )
    joint.obsm[keys.PROFILE] = profiles
    joint.uns[keys.RUN][keys.NULL] = {
        "species_a": np.array([a for a, _ in homology], object),
        "species_b": np.array([b for _, b in homology], object),
        "bridges": np.array(
            [
                null.bridges(prepared[a], prepared[b], graph, seed)
                for (a, b), graph in homology.items()
            ]
        ),
    }


def _alignment(
    name: str, prepared: Mapping[str, Prepared], edges: Mapping[Pair, csr_array], k: int
) -> np.ndarray:
    nothing = np.zeros(len(prepared[name].cells), np.float32)
    return np.column_stack(
        [
            stitching.cell_alignment(edges[name, other], k) if (name, other) in edges else nothing
            for other in prepared
        ]
    )


def _stitch(
    names: list[str], prepared: Mapping[str, Prepared], edges: Mapping[Pair, csr_array], k: int
) -> csr_array:
    blocks = dict(edges)
    for name in names:
        partners = [(out, edges[b, a]) for (a, b), out in edges.items() if a == name]
        blocks[name, name] = stitching.within_edges(prepared[name].neighbors, partners, k)
    return _from_blocks(blocks, names, [len(prepared[name].cells) for name in names])


def _from_blocks(blocks: Mapping[Pair, csr_array], names: list[str], sizes: list[int]) -> csr_array:
    species = list(zip(names, sizes, strict=True))
    grid = [
        [blocks.get((a, b), csr_array((rows, columns), dtype=np.float32)) for b, columns in species]
        for a, rows in species
    ]
    return block_array(grid, format="csr")


def _both_ways(graphs: Mapping[Pair, csr_array], names: list[str], sizes: list[int]) -> csr_matrix:
    back = {(b, a): graph.T.tocsr() for (a, b), graph in graphs.items()}
    return csr_matrix(_from_blocks({**graphs, **back}, names, sizes)).sorted_indices()


def _joint_coordinates(
    prepared: Mapping[str, Prepared], aligned: Mapping[Pair, Aligned]
) -> np.ndarray:
    """A block of PCs per species. A cell's own block is its mean over the pairs that it is in."""
    versions: dict[Pair, list[np.ndarray]] = {}
    for (a, b), pair in aligned.items():
        for name, coordinates in zip((a, b), pair.coordinates, strict=True):
            first, second = np.hsplit(coordinates, [prepared[a].loadings.shape[1]])
            versions.setdefault((name, a), []).append(first)
            versions.setdefault((name, b), []).append(second)

    def block(name: str, space: str) -> np.ndarray:
        shape = len(prepared[name].cells), prepared[space].loadings.shape[1]
        return np.mean(versions.get((name, space)) or [np.zeros(shape, np.float32)], axis=0)

    return np.block([[block(name, space) for space in prepared] for name in prepared])


def _record(
    species: Mapping[str, Species], aligned: Mapping[Pair, Aligned], parameters: Parameters
) -> dict[str, object]:
    """How the result was made. Species are values here, as h5ad cannot take any text as a key."""
    names = list(species)
    history = [
        (*sorted(pair, key=names.index), number, value)
        for pair, one in aligned.items()
        for number, value in enumerate(one.history, 1)
    ]
    rounds = pd.DataFrame(history, columns=["species_a", "species_b", "iteration", "alignment"])
    return {
        "format_version": keys.FORMAT_VERSION,
        "version": __version__,
        "parameters": asdict(parameters),
        "species": np.array(names, object),
        "labels": np.array(
            [
                annotation.stored_name(one.labels) if one.labels else keys.CLUSTER
                for one in species.values()
            ],
            object,
        ),
        "checksums": np.array([one.atlas.expression.checksum for one in species.values()], object),
        "alignment": {
            name: column.to_numpy(object if name.startswith("species") else None)
            for name, column in rounds.items()
        },
    }
