"""Saving a result as plain h5ad, and opening it again."""

import errno
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
from scipy.sparse import csr_matrix

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.errors import InputError
from cellkin.io.atlas.counts import Expression
from cellkin.io.atlas.on_disk import OnDisk
from cellkin.io.atlas.rows import by_rows
from cellkin.io.store import migration, ownership
from cellkin.io.store.output import staged
from cellkin.io.tables import text
from cellkin.progress import stage

type Result = ad.AnnData | text.PathLike

SPARE_BYTES = 20_000_000


def _fill(parts: Sequence[Expression], data: Any, indices: Any) -> None:
    """Copy the atlases, block by block, into the arrays or datasets of one block-diagonal CSR."""
    done = first_gene = 0
    for part in parts:
        for _, block in part.blocks():
            entries = slice(done, done := done + block.nnz)
            data[entries], indices[entries] = block.data, block.indices + first_gene
        first_gene += part.shape[1]


def _pointers(parts: Sequence[Expression]) -> np.ndarray:
    pointers = np.concatenate([[0], *(part.row_sizes for part in parts)]).cumsum()
    return pointers.astype(matrices.index_type(pointers[-1]))


def with_expression(
    joint: ad.AnnData, parts: Sequence[Expression], path: Path | None
) -> ad.AnnData:
    """Give a result its `X`: in memory, or in a file that is then opened backed."""
    if path is None:
        joint.X = _in_memory(parts)
        return joint
    with stage("Writing the result"):
        _write(joint, parts, path)
    joint.obsp.clear()  # makes room for reading it back
    return ad.read_h5ad(path, backed="r")


def _in_memory(parts: Sequence[Expression]) -> csr_matrix:
    """The result's `X`, in memory."""
    pointers = _pointers(parts)
    data, indices = np.empty(pointers[-1], np.float32), np.empty(pointers[-1], pointers.dtype)
    _fill(parts, data, indices)
    shape = len(pointers) - 1, sum(part.shape[1] for part in parts)
    return csr_matrix((data, indices, pointers), shape=shape)


def _write(joint: ad.AnnData, parts: Sequence[Expression], path: Path) -> None:
    """Write a result that has no `X` yet, and stream its `X` in."""
    with staged(path.parent) as scratch:
        _check_room(
            scratch / path.name,
            sys.getsizeof(joint) + 12 * sum(int(part.row_sizes.sum()) for part in parts),
        )
        # R's readers cannot open nullable strings.
        with ad.settings.override(allow_write_nullable_strings=False):
            joint.write_h5ad(scratch / path.name, convert_strings_to_categoricals=False)
        with h5py.File(scratch / path.name, "r+") as file:
            file.attrs[ownership.WRITTEN_BY] = "cellkin"
            file.pop("X", None)
            group = file.create_group("X")
            group.attrs.update(
                {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": joint.shape}
            )
            group["indptr"] = pointers = _pointers(parts)
            data = group.create_dataset("data", (int(pointers[-1]),), np.float32)
            _fill(parts, data, group.create_dataset("indices", data.shape, pointers.dtype))


def add_to_obsm(path: Path, key: str, values: np.ndarray) -> None:
    """Add an array to a result that is not yet in its final place."""
    _check_room(probe := path.with_suffix(".room"), values.nbytes)
    probe.unlink()
    with h5py.File(path, "r+") as file:
        ad.io.write_elem(file["obsm"], key, values)


def _check_room(path: Path, size: int) -> None:
    """HDF5 can crash the process when a write fails, so the want of room is found beforehand."""
    size += SPARE_BYTES
    if shutil.disk_usage(path.parent).free < size:
        raise OSError(
            errno.ENOSPC,
            f"The output folder has no room for the {size / 1e9:.2f} GB that the result may take",
        )
    with path.open("wb") as handle:
        handle.truncate(size)  # meets any limit on a file's size


def open_result(source: Result) -> ad.AnnData:
    """Check that this is a result which this version can read. A path is opened backed.

    Its file is then closed, so that no error can leave it open. An older format is migrated.
    """
    if isinstance(source, ad.AnnData):
        joint, name = source, "This AnnData"
    else:
        name = str(path := text.existing(source))
        try:
            joint = ad.read_h5ad(path, backed="r")
            joint.file.close()
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"{name} cannot be read as h5ad: {error}") from error
    version = joint.uns.get(keys.RUN, {}).get("format_version")
    if version is None:
        raise InputError(
            f"{name} is not a cellkin result. Give the result.h5ad of `cellkin map`, or what "
            "ck.tl.align returned."
        )
    if version > keys.FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this cellkin reads up to "
            f"{keys.FORMAT_VERSION}. Upgrade cellkin."
        )
    return (
        joint
        if version == keys.FORMAT_VERSION
        else migration.from_format_1(joint, name, in_place=joint is not source)
    )


def expression_matrix(joint: ad.AnnData) -> Any:
    """A result's `X`, to be sliced by rows. A file that is closed is opened for each slice only."""
    if joint.isbacked and not joint.file.is_open:
        return OnDisk.of(Path(joint.filename), "X")
    return by_rows(joint.X)


def stored_name(column: object) -> str:
    """What an input's column is called in the result."""
    name = str(column).replace("/", "_")
    return f"input_{name}" if name in (*keys.OWN_OBS, "", ".", "_index") else name
