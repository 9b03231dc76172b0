"""Loom files, which anndata no longer reads: dense genes by cells in HDF5, with attributes."""

import html
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from cellkin.core.compute.threads import ranges

GENE_NAMES, CELL_NAMES = ("Gene", "var_names", "Accession"), ("CellID", "obs_names")
CELLS_PER_READ = 512


def read_loom(path: Path) -> ad.AnnData:
    """Read the matrix, its layers, and the attributes of cells and genes."""
    with h5py.File(path, "r") as file:
        n_genes, n_cells = file["matrix"].shape
        return ad.AnnData(
            _cells_by_genes(file["matrix"]),
            obs=_table(file["col_attrs"], n_cells, CELL_NAMES),
            var=_table(file["row_attrs"], n_genes, GENE_NAMES),
            obsm={name: one[:] for name, one in file["col_attrs"].items() if one.ndim == 2},
            layers={name: _cells_by_genes(one) for name, one in file.get("layers", {}).items()},
        )


def _cells_by_genes(matrix: h5py.Dataset) -> sparse.csr_matrix:
    spans = ranges(matrix.shape[1], CELLS_PER_READ)
    blocks = [sparse.csr_matrix(matrix[:, cells].T, dtype=np.float32) for cells in spans]
    return sparse.vstack(blocks, format="csr")


def _table(attributes: h5py.Group, size: int, index_names: tuple[str, ...]) -> pd.DataFrame:
    columns = {name: _column(one) for name, one in attributes.items() if one.ndim == 1}
    index = next((columns.pop(name) for name in index_names if name in columns), range(size))
    return pd.DataFrame(columns, index=[str(name) for name in index])


def _column(attribute: h5py.Dataset) -> np.ndarray | list[str]:
    if attribute.dtype.kind not in "SO":
        return attribute[:]
    # Before version 3, text has a fixed length, and XML references stand for what is not ASCII.
    texts = list(attribute.asstr("utf-8")[:])
    return list(map(html.unescape, texts)) if attribute.dtype.kind == "S" else texts
