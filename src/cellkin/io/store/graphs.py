"""A result's graphs: the directed one that analyses read, and the symmetric one that scanpy needs."""

import anndata as ad
import numpy as np
from scipy.sparse import csr_array, csr_matrix, diags_array

from cellkin import keys
from cellkin.core.compute import matrices

MIN_DISTANCE = 1e-6  # a stored 0 would read as no edge


def set_graphs(joint: ad.AnnData, stitched: csr_matrix, k: int) -> None:
    """Store the stitched graph, and its symmetric form where `scanpy.pp.neighbors` would."""
    symmetric = connectivities_of(stitched)
    distances = np.maximum(1 - symmetric.data, MIN_DISTANCE), symmetric.indices, symmetric.indptr
    joint.obsp[keys.STITCHED], joint.obsp[keys.CONNECTIVITIES] = stitched, symmetric
    joint.obsp[keys.DISTANCES] = csr_matrix(distances, symmetric.shape, copy=True)
    joint.uns["neighbors"] = {
        "connectivities_key": keys.CONNECTIVITIES,
        "distances_key": keys.DISTANCES,
        "params": {"n_neighbors": k, "method": "umap", "use_rep": keys.JOINT, "metric": "cosine"},
    }


def connectivities_of(directed: csr_matrix) -> csr_matrix:
    """The symmetric graph. A cell without edges gets a loop, as `diffmap` divides by each sum."""
    graph = matrices.undirected(csr_array(directed))
    np.minimum(graph.data, 1, out=graph.data)  # rounding can pass it
    if (alone := np.diff(graph.indptr) == 0).any():
        graph = graph + diags_array(alone.astype(graph.dtype))
    return csr_matrix(graph)
