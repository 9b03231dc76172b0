"""Cell Ranger's folders and HDF5 files, of versions 2 and 3."""

from pathlib import Path

import anndata as ad
import h5py
import pandas as pd
from scipy import sparse

from cellkin.errors import InputError, examples
from cellkin.io.tables import text


def read_hdf5(path: Path) -> ad.AnnData:
    """Read the gene expression of a file with one genome."""
    with h5py.File(path, "r") as file:
        _check_one_genome([] if "matrix" in file else list(file), path)
    import scanpy as sc

    atlas = sc.read_10x_h5(path)
    _check_one_genome(list(atlas.var.get("genome", pd.Series()).unique()), path)
    return atlas


def _check_one_genome(genomes: list[str], path: Path) -> None:
    if len(named := [genome for genome in genomes if genome]) > 1:
        raise InputError(
            f"{path} holds several genomes: {examples(named, 10)}. Save one of them with "
            "scanpy.read_10x_h5(path, genome=NAME).write_h5ad('atlas.h5ad')."
        )


def read_folder(path: Path) -> ad.AnnData:
    """Read the three files, each gzipped or not, behind any prefix that GEO gave them."""
    files = []
    for endings in [("matrix.mtx",), ("features.tsv", "genes.tsv"), ("barcodes.tsv",)]:
        found = [file for file in path.iterdir() if file.name.removesuffix(".gz").endswith(endings)]
        if len(found) != 1:
            raise InputError(
                f"{path} is neither Zarr nor a 10x folder: it needs one {endings[0]} and has "
                f"{len(found)}."
            )
        files += found
    var, obs = (_read_names(file) for file in files[1:])
    atlas = ad.AnnData(sparse.csr_matrix(ad.io.read_mtx(files[0]).X.T))
    atlas.obs_names, atlas.var_names = obs[0].to_list(), var.get(1, var[0]).to_list()
    atlas.var["gene_ids"] = var[0].to_numpy()
    return atlas[:, (var[2] == "Gene Expression").to_numpy()] if 2 in var else atlas


def _read_names(path: Path) -> pd.DataFrame:
    with text.open_text(path) as handle:
        return pd.read_table(handle, header=None, dtype=str, na_filter=False)
