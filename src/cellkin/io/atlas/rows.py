"""Reading from a matrix of any kind, in memory or on disk."""

from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse


def read_array(element: Any) -> np.ndarray:
    """An entry of `obsm`, in memory or not, as an array."""
    found = (
        element
        if isinstance(element, np.ndarray | pd.DataFrame) or sparse.issparse(element)
        else ad.io.read_elem(element)
    )
    return found.toarray() if sparse.issparse(found) else np.asarray(found)


def by_rows(matrix: Any) -> Any:
    """The matrix in a form whose rows are cheap to slice. Only CSC and the like must be loaded."""
    if getattr(matrix, "format", "csr") == "csr":
        return matrix
    return sparse.csr_array(matrix if sparse.issparse(matrix) else matrix.to_memory())


def read_rows(matrix: Any, rows: slice) -> sparse.csr_array:
    """A range of rows as a float32 CSR copy, sorted and without repeats or stored zeros."""
    piece = matrix[rows]
    if not sparse.issparse(piece):
        piece = np.asarray(piece, np.float32)
    block = sparse.csr_array(piece, dtype=np.float32, copy=sparse.issparse(matrix))
    block.sum_duplicates()
    block.eliminate_zeros()
    return block
