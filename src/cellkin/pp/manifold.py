"""SAM for one atlas."""

from dataclasses import replace

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix

from cellkin.core.atlas import sam as core
from cellkin.core.compute import matrices
from cellkin.core.compute.threads import use_threads
from cellkin.core.parameters import PAPER
from cellkin.errors import InputError
from cellkin.io.atlas.reading import AtlasOptions, read_atlas
from cellkin.io.store.graphs import MIN_DISTANCE, connectivities_of
from cellkin.options import Seed, check_count, seed_of


def sam(
    adata: AnnData,
    *,
    layer: str | None = None,
    values: str | None = None,
    k: int = PAPER.sam_neighbors,
    n_genes: int = PAPER.sam_genes,
    n_pcs: int = PAPER.sam_pcs,
    key_added: str | None = None,
    rng: Seed = 0,
    threads: int | None = None,
) -> None:
    """Learn gene weights and a neighbour graph with the self-assembling manifold (SAM).

    Parameters
    ----------
    adata
        Cells by genes, with counts or log-normalised values.
    layer
        `"X"`, `"raw"` or a layer. By default, the slot that holds counts.
    values
        `"counts"` or `"log"`, where the values do not make that clear.
    k
        Neighbours of each cell, itself included.
    n_genes, n_pcs
        How many genes and principal components each round uses.
    key_added
        Where to put the graph, as for `scanpy.pp.neighbors`.
    rng
        Seed or generator.
    threads
        Threads to use; by default, one for each core.

    Returns
    -------
    Sets `var["sam_weight"]` and `obsm["X_sam"]`, and the graph in `obsp["connectivities"]`,
    `obsp["distances"]` and `uns["neighbors"]`.
    """
    for option, value in {"k": k, "n_genes": n_genes, "n_pcs": n_pcs}.items():
        check_count(value, option, 2)
    check_count(threads, "threads")
    if not isinstance(adata, AnnData):
        raise InputError("ck.pp.sam writes into an AnnData. Read the file with anndata first.")
    parameters = replace(PAPER, sam_neighbors=k, sam_genes=n_genes, sam_pcs=n_pcs)
    atlas = read_atlas(adata, "the atlas", AtlasOptions(layer, values))
    cells = atlas.expression.filled
    with use_threads(threads):
        genes = core.read_genes(atlas.expression, cells, parameters)[1]
        manifold = core.assemble(genes, parameters, np.random.default_rng(seed_of(rng)))

    scores = np.zeros((adata.n_obs, manifold.scores.shape[1]), np.float32)
    scores[cells] = manifold.scores
    others, vectors = cells[manifold.neighbors[:, 1:]], matrices.unit_rows(scores)
    cosines = np.column_stack([np.sum(vectors[cells] * vectors[rank], axis=1) for rank in others.T])
    ends = np.repeat(cells, others.shape[1]), others.ravel()
    start = f"{key_added}_" if key_added else ""
    shape = adata.n_obs, adata.n_obs
    distances = csr_matrix((np.maximum(1 - cosines.ravel(), MIN_DISTANCE), ends), shape)
    # As in scanpy, distances are to each cell's own neighbours, and connectivities are symmetric.
    adata.obsp[f"{start}distances"] = distances
    adata.obsp[f"{start}connectivities"] = connectivities_of(distances.sign())
    adata.obsm["X_sam"] = scores
    places = atlas.var.index.get_indexer(adata.var_names)
    adata.var["sam_weight"] = np.where(places >= 0, manifold.weights[places], 0)
    adata.uns[key_added or "neighbors"] = {
        "connectivities_key": f"{start}connectivities",
        "distances_key": f"{start}distances",
        "params": {
            "n_neighbors": manifold.neighbors.shape[1],
            "method": "umap",
            "use_rep": "X_sam",
            "metric": "cosine",
        },
    }
