"""Every kind of atlas file, opened as the same few slots. h5ad and Zarr stay on disk."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import pandas as pd
from scipy import sparse

from cellkin.errors import InputError
from cellkin.io.atlas import tenx
from cellkin.io.atlas.count_table import read_count_table
from cellkin.io.atlas.loom import read_loom
from cellkin.io.atlas.matrix_market import is_matrix, read_matrix_market
from cellkin.io.atlas.on_disk import OnDisk, open_root, read_element
from cellkin.io.tables import text

type Source = ad.AnnData | text.PathLike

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


@dataclass(frozen=True)
class Stored:
    """An atlas as its file holds it."""

    obs: pd.DataFrame
    slots: dict[str, Slot]  # "X", "raw" and each layer
    obsm: Mapping[str, Callable[[], Any]] = field(default_factory=dict)  # each reads its entry
    log1p: Mapping[str, Any] | None = None  # scanpy's note that it took logs
    either_way: bool = False  # the genes may be its rows

    def transposed(self) -> Stored:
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
        # Filters belong to the whole process, so atlases are never opened on worker threads.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about old layouts and repeated names, both handled
            return _open_path(path)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"{path} cannot be read as an atlas: {error}") from error


def _open_path(path: Path) -> Stored:
    if any((path / name).exists() for name in (".zgroup", "zarr.json")):
        return _from_groups(path)
    if path.is_dir() or is_matrix(path):
        atlas, either_way = read_matrix_market(path)
        return replace(_from_anndata(atlas), either_way=either_way)
    if path.suffix.lower() == ".loom":
        return _from_anndata(read_loom(path))
    if h5py.is_hdf5(path):
        return _open_hdf5(path)
    if path.suffix.lower() in {".h5ad", ".h5"}:
        raise InputError(f"{path} is not an HDF5 file. It may be empty or a failed download.")
    return replace(_from_anndata(read_count_table(path)), either_way=True)


def _open_hdf5(path: Path) -> Stored:
    with h5py.File(path, "r") as file:
        if "mod" in file:
            raise InputError(
                f"{path} is a MuData file of several modalities. Save the one with gene expression: "
                "mudata.read(path)['rna'].write_h5ad('atlas.h5ad')"
            )
        if "encoding-type" in file.attrs:
            return _from_groups(path)
        if "obs" in file:
            return _from_anndata(_read_old_h5ad(path, file))
        return _from_anndata(tenx.read_hdf5(path, file))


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
    present = {name: slot for name, slot in slots.items() if slot.matrix is not None}
    for name in {"X", "raw"} & set(present) if atlas.isbacked else ():
        present[name] = replace(slots[name], matrix=OnDisk.of(Path(atlas.filename), _key(name)))
    obsm = {name: partial(atlas.obsm.get, name) for name in atlas.obsm}
    return Stored(atlas.obs.copy(), present, obsm, atlas.uns.get("log1p"))


def _from_groups(path: Path) -> Stored:
    with open_root(path) as root:
        var = ad.io.read_elem(root["var"])
        genes = dict.fromkeys(root.get("layers", {}), var)
        if _is_stored(root, "X"):
            genes["X"] = var
        if _is_stored(root, "raw"):
            genes["raw"] = ad.io.read_elem(root["raw/var"])
        keys = {name: _key(name) if _is_stored(root, name) else f"layers/{name}" for name in genes}
        slots = {name: Slot(OnDisk.of(path, keys[name]), genes[name]) for name in genes}
        obsm = {name: partial(read_element, path, f"obsm/{name}") for name in root.get("obsm", {})}
        log1p = ad.io.read_elem(root["uns/log1p"]) if "uns/log1p" in root else None
        return Stored(ad.io.read_elem(root["obs"]), slots, obsm, log1p)


def _key(slot: str) -> str:
    return "raw/X" if slot == "raw" else slot


def _is_stored(root: Any, slot: str) -> bool:
    return slot in ("X", "raw") and slot in root and root[slot].attrs.get("encoding-type") != "null"
