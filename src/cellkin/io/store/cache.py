"""The one store of searches, atlases and pairs: arrays under a key of all that made them.

Nothing here is pickled. An entry holds its own name, which proves that it is ours to delete.
"""

import functools
import hashlib
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cellkin.io.store.output import staged

PACKAGE = Path(__file__).parents[2]
LIBRARIES = ("biopython", "igraph", "numba", "numpy", "scipy")  # those that compute an entry
SPARSE_PARTS = ("data", "indices", "indptr", "shape")
OWN_NAME = "entry_name"
UNREADABLE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


@functools.cache
def code_digest() -> bytes:
    """Changes with any line of cellkin, and with the version of any library that computes."""
    digest = hashlib.sha256(repr([version(name) for name in LIBRARIES]).encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def content_key(*inputs: object) -> str:
    """A key that changes whenever any input does, or the code."""
    digest = hashlib.sha256(code_digest())
    for one in inputs:
        if isinstance(one, np.ndarray):
            digest.update(np.ascontiguousarray(one).data)
        digest.update(repr((one.shape, one.dtype) if isinstance(one, np.ndarray) else one).encode())
    return digest.hexdigest()


class Cache:
    """The entries in a folder's `.cache`, or nothing at all if there is no folder."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder and folder / ".cache"
        self.used: dict[str, set[str]] = {}

    def load(self, kind: str, key: str) -> dict[str, Any] | None:
        """The entry, unless it is absent or damaged."""
        self.used.setdefault(kind, set()).add(name := _file_name(kind, key))
        if self.folder is None:
            return None
        try:
            with (self.folder / name).open("rb") as handle:
                entry = dict(np.load(handle))
            del entry[OWN_NAME]
        except UNREADABLE:
            return None
        for name in [name.removesuffix(".indptr") for name in entry if name.endswith(".indptr")]:
            *arrays, shape = (entry.pop(f"{name}.{part}") for part in SPARSE_PARTS)
            entry[name] = csr_array(tuple(arrays), tuple(shape))
        return entry

    def save(self, kind: str, key: str, entry: Mapping[str, Any]) -> None:
        """Keep arrays and CSR matrices. A value of `None` is left out."""
        if self.folder is None:
            return
        arrays: dict[str, Any] = {OWN_NAME: _file_name(kind, key)}
        for name, value in entry.items():
            if isinstance(value, csr_array):
                arrays |= {f"{name}.{part}": getattr(value, part) for part in SPARSE_PARTS}
            elif value is not None:
                arrays[name] = value
        with staged(self.folder) as scratch:
            np.savez(scratch / arrays[OWN_NAME], **arrays)

    def prune(self) -> None:
        """Delete the entries that this run passed over, so that the folder does not grow.

        Kinds that it never asked for stay: a run from tables does not cost an earlier search.
        """
        for kind, used in self.used.items():
            for path in self.folder.glob(_file_name(kind, "*")) if self.folder else ():
                if path.name not in used and _is_entry(path):
                    path.unlink(missing_ok=True)


def _file_name(kind: str, key: str) -> str:
    return f"cellkin-{kind}-{key}.npz"


def _is_entry(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{OWN_NAME}.npy") as member:
            return str(np.load(member)) == path.name
    except UNREADABLE:
        return False
