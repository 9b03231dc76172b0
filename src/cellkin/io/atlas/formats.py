"""Every kind of atlas file, opened as the same few slots. h5ad and Zarr stay on disk."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import anndata as ad
import h5py
import pandas as pd
from scipy import sparse

from cellkin.errors import InputError
from cellkin.io.atlas import tenx
from cellkin.io.atlas.count_table import read_count_table
from cellkin.io.atlas.loom import read_loom
from cellkin.io.atlas.rows import by_rows
from cellkin.io.tables import text

Source: TypeAlias = ad.AnnData | text.PathLike

R_SUFFIXES = {".rds", ".h5seurat", ".rdata", ".rda", ".robj", ".qs"}
R_EXPORT = """\
  object <- readRDS("atlas.rds")  # or SeuratDisk::LoadH5Seurat("atlas.h5seurat")
  counts <- SeuratObject::LayerData(object, assay = "RNA", layer = "counts")
  dir.create("atlas")
  Matrix::writeMM(counts, "atlas/matrix.mtx")
  writeLines(rownames(counts), "atlas/genes.tsv")
  writeLines(colnames(counts), "atlas/barcodes.tsv")
  write.csv(object[[]], "cells.csv")
Then give the folder `atlas` as the atlas, and --obs SPECIES=cells.csv."""


@dataclass(frozen=True)
class Slot:
    """One matrix of cells by genes that can be sliced by rows, with its own genes."""

    matrix: Any
    var: pd.DataFrame
    origin: tuple[Path, str] | None = None  # the file and slot, if the matrix is still on disk

    def __reduce__(self) -> tuple[Any, tuple]:
        """Send a worker the path, and not the matrix."""
        matrix = _Elsewhere(*self.origin) if self.origin else self.matrix
        return Slot, (matrix, self.var, self.origin)


@dataclass
class _Elsewhere:
    """A matrix that is opened on first use, so that only a worker needs to see its file."""

    path: Path
    name: str

    @cached_property
    def matrix(self) -> Any:
        return by_rows(open_atlas(self.path).slots[self.name].matrix)

    def __getitem__(self, rows: slice) -> Any:
        return self.matrix[rows]


@dataclass(frozen=True)
class Stored:
    """An atlas as its file holds it."""

    obs: pd.DataFrame
    slots: dict[str, Slot]  # "X", "raw" and each layer
    obsm: Mapping[str, Any] = field(default_factory=dict)
    either_way: bool = False  # a text table: the genes may be its rows

    def transposed(self) -> "Stored":
        slot = self.slots["X"]
        return Stored(slot.var, {"X": Slot(sparse.csr_array(slot.matrix.T), self.obs)})


def open_atlas(source: Source) -> Stored:
    """Open an AnnData, or a file or folder of any supported kind."""
    if isinstance(source, ad.AnnData):
        return _from_anndata(source)
    path = text.existing(source)
    if path.suffix.lower() in R_SUFFIXES:
        raise InputError(f"{path} is an R object. Export it in R:\n{R_EXPORT}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about old layouts and repeated names, both handled
            return _open_path(path)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path} cannot be read as an atlas: {error}") from error


def _open_path(path: Path) -> Stored:
    if path.is_dir():
        if any((path / name).exists() for name in (".zgroup", "zarr.json")):
            import zarr

            return _from_group(zarr.open_group(path, mode="r"), path)
        return _from_anndata(tenx.read_folder(path))
    if path.suffix.lower() == ".loom":
        return _from_anndata(read_loom(path))
    if h5py.is_hdf5(path):
        return _open_hdf5(path)
    if path.suffix.lower() in {".h5ad", ".h5"}:
        raise InputError(f"{path} is not an HDF5 file. It may be empty or a failed download.")
    if ".mtx" in path.suffixes:
        raise InputError(f"{path} has no gene names. Give its folder, {path.parent}, as the atlas.")
    return replace(_from_anndata(read_count_table(path)), either_way=True)


def _open_hdf5(path: Path) -> Stored:
    file = h5py.File(path, "r")
    if "encoding-type" in file.attrs:
        return _from_group(file, path)
    with file:
        if "obs" in file:
            return _from_anndata(_read_old_h5ad(path, file))
    return _from_anndata(tenx.read_hdf5(path))


def _read_old_h5ad(path: Path, file: h5py.File) -> ad.AnnData:
    atlas = ad.read_h5ad(path)
    # SeuratDisk writes a factor's levels, but not the attribute by which anndata finds them.
    levels = file["obs"].get("__categories", {}) if isinstance(file["obs"], h5py.Group) else {}
    for name in levels:
        if name in atlas.obs and pd.api.types.is_integer_dtype(atlas.obs[name]):
            codes = atlas.obs[name].clip(lower=-1)
            atlas.obs[name] = pd.Categorical.from_codes(codes, levels[name].asstr()[:])
    return atlas


def _from_anndata(atlas: ad.AnnData) -> Stored:
    if atlas.isbacked and atlas.is_view:  # a view of a file cannot be sliced again by rows
        atlas = atlas.to_memory()
    matrices = {**{name: atlas.layers[name] for name in atlas.layers if name}, "X": atlas.X}
    slots = {name: Slot(matrix, atlas.var) for name, matrix in matrices.items()}
    if atlas.raw is not None:
        slots["raw"] = Slot(atlas.raw.X, atlas.raw.var)
    if atlas.isbacked:
        for name in {"X", "raw"} & set(slots):
            slots[name] = replace(slots[name], origin=(Path(atlas.filename).absolute(), name))
    present = {name: slot for name, slot in slots.items() if slot.matrix is not None}
    return Stored(atlas.obs.copy(), present, atlas.obsm)


def _from_group(root: Any, path: Path) -> Stored:
    var = ad.io.read_elem(root["var"])
    layers = root.get("layers", {})
    slots = {name: Slot(_on_disk(layers[name]), var) for name in layers}
    if "X" in root and _is_stored(root["X"]):
        slots["X"] = Slot(_on_disk(root["X"]), var)
    if "raw" in root and _is_stored(root["raw"]):
        slots["raw"] = Slot(_on_disk(root["raw/X"]), ad.io.read_elem(root["raw/var"]))
    slots = {name: replace(slot, origin=(path.absolute(), name)) for name, slot in slots.items()}
    obsm = root.get("obsm", {})
    return Stored(ad.io.read_elem(root["obs"]), slots, {name: obsm[name] for name in obsm})


def _is_stored(element: Any) -> bool:
    return element.attrs.get("encoding-type") != "null"


def _on_disk(element: Any) -> Any:
    return element if hasattr(element, "dtype") else ad.io.sparse_dataset(element)
