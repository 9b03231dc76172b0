"""Reading from a matrix of any kind, in memory or on disk."""

from typing import Any

import numpy as np
from scipy import sparse

from cellkin.io.atlas.on_disk import OnDisk


def by_rows(matrix: Any) -> Any:
    """The matrix in a form whose rows are cheap to slice. Only CSC and the like must be loaded."""
    if isinstance(matrix, OnDisk) or getattr(matrix, "format", "csr") == "csr":
        return matrix
    return sparse.csr_array(matrix if sparse.issparse(matrix) else matrix.to_memory())


def peek(matrix: Any, spans: list[slice]) -> sparse.csr_array:
    """A few ranges of rows, without loading a matrix that is on disk."""
    if isinstance(matrix, OnDisk) and matrix.format == "csc":
        return read_rows(matrix.pick_from_columns(np.r_[tuple(spans)]), slice(None))
    return sparse.csr_array(sparse.vstack([read_rows(matrix, span) for span in spans]))


def read_rows(matrix: Any, rows: slice) -> sparse.csr_array:
    """A range of rows as a float32 CSR copy, sorted and without repeats or stored zeros."""
    piece = matrix[rows]
    if not sparse.issparse(piece):
        piece = np.asarray(piece, np.float32)
    block = sparse.csr_array(piece, dtype=np.float32, copy=sparse.issparse(matrix))
    block.sum_duplicates()
    block.eliminate_zeros()
    return block
