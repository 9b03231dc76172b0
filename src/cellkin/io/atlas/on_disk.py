"""Elements of h5ad and Zarr files that stay on disk. A file is open only while it is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
from scipy import sparse

from cellkin.core.compute.threads import ranges

GENES_PER_READ = 500


@contextmanager
def open_root(path: Path) -> Iterator[Any]:
    """The top group of an HDF5 file or a Zarr folder."""
    if path.is_dir():
        import zarr

        yield zarr.open_group(path, mode="r")
    else:
        with h5py.File(path, "r") as file:
            yield file


def read_element(path: Path, key: str) -> Any:
    with open_root(path) as root:
        return ad.io.read_elem(root[key])


@dataclass(frozen=True)
class OnDisk:
    """A matrix that is sliced by rows. It travels to a worker as its path."""

    path: Path
    key: str
    shape: tuple[int, int]
    format: str  # "csr", "csc" or "dense"

    @classmethod
    def of(cls, path: Path, key: str) -> OnDisk:
        with open_root(path) as root:
            matrix = _sliceable(root[key])
            return cls(path.absolute(), key, matrix.shape, getattr(matrix, "format", "dense"))

    def __reduce__(self) -> tuple[type, tuple]:
        return OnDisk, (self.path, self.key, self.shape, self.format)

    def __getitem__(self, rows: slice) -> Any:
        if self.format == "csc":
            return self._by_rows[rows]
        with open_root(self.path) as root:
            return _sliceable(root[self.key])[rows]

    @cached_property
    def _by_rows(self) -> sparse.csr_array:
        return sparse.csr_array(read_element(self.path, self.key))

    def pick_from_columns(self, rows: np.ndarray) -> sparse.csr_array:
        """A few rows of a CSC matrix, which is read through but not held."""
        with open_root(self.path) as root:
            matrix = _sliceable(root[self.key])
            pieces = [matrix[:, genes][rows] for genes in ranges(self.shape[1], GENES_PER_READ)]
        return sparse.csr_array(sparse.hstack(pieces))


def _sliceable(element: Any) -> Any:
    if hasattr(element, "dtype"):
        return element
    return ad.io.sparse_dataset(element, should_cache_indptr=False)
