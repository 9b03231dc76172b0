"""Arrays kept on disk under a key of their inputs' content. Nothing here is pickled."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cellkin import __version__
from cellkin.io.store.output import staged

SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def content_key(*inputs: object) -> str:
    """A key that changes whenever any input does, or cellkin's version."""
    digest = hashlib.sha256(__version__.encode())
    for one in inputs:
        if isinstance(one, np.ndarray):
            digest.update(np.ascontiguousarray(one).data)
        digest.update(repr((one.shape, one.dtype) if isinstance(one, np.ndarray) else one).encode())
    return digest.hexdigest()


class Cache:
    """A folder of entries, or nothing at all if there is no folder."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.used: set[str] = set()

    def load(self, key: str) -> dict[str, Any] | None:
        """The entry, unless it is absent or damaged."""
        self.used.add(key)
        if self.folder is None:
            return None
        try:
            with (self.folder / f"{key}.npz").open("rb") as handle:
                entry = dict(np.load(handle))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        for name in [name.removesuffix(".indptr") for name in entry if name.endswith(".indptr")]:
            *arrays, shape = (entry.pop(f"{name}.{part}") for part in SPARSE_PARTS)
            entry[name] = csr_array(tuple(arrays), tuple(shape))
        return entry

    def save(self, key: str, entry: Mapping[str, Any]) -> None:
        """Keep arrays and CSR matrices. A value of `None` is left out."""
        if self.folder is None:
            return
        arrays: dict[str, Any] = {}
        for name, value in entry.items():
            if isinstance(value, csr_array):
                arrays |= {f"{name}.{part}": getattr(value, part) for part in SPARSE_PARTS}
            elif value is not None:
                arrays[name] = value
        # NumPy 2.0 leaves its archive open when a write fails, and then prints a traceback.
        np.savez(archive := io.BytesIO(), **arrays)
        with staged(self.folder) as scratch:
            (scratch / f"{key}.npz").write_bytes(archive.getbuffer())

    def prune(self) -> None:
        """Delete the entries that this run did not ask for, so that the folder does not grow."""
        for path in self.folder.glob("*.npz") if self.folder else ():
            if path.stem not in self.used:
                path.unlink(missing_ok=True)
