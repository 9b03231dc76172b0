"""The HDF5 files of Cell Ranger 2 and 3, and of CellBender."""

from pathlib import Path

import anndata as ad
import h5py
import pandas as pd
from scipy import sparse

from cellkin import account
from cellkin.errors import InputError, examples

PARTS = ("data", "indices", "indptr")
FEATURES = {  # a column of `var`, and where versions 3 and 2 keep it
    "name": ("features/name", "gene_names"),
    "gene_ids": ("features/id", "genes"),
    "feature_types": ("features/feature_type",),
    "genome": ("features/genome",),
}


def read_hdf5(path: Path, file: h5py.File) -> ad.AnnData:
    """Read the gene expression of a file with one genome."""
    groups = {
        name: group
        for name, group in file.items()
        if isinstance(group, h5py.Group) and all(part in group for part in (*PARTS, "barcodes"))
    }
    if not groups:
        raise InputError(
            f"{path} is an HDF5 file, but neither h5ad, loom nor the output of 10x or CellBender. It "
            f"holds {examples(file, 8)}. Save its counts as h5ad or Matrix Market."
        )
    _check_one_genome(list(groups), path)
    (group,) = groups.values()
    var = pd.DataFrame(
        {
            name: group[key].asstr("utf-8")[:]
            for name in FEATURES
            for key in FEATURES[name]
            if key in group
        }
    )
    cells = pd.DataFrame(index=group["barcodes"].asstr("utf-8")[:])
    matrix = sparse.csr_matrix(tuple(group[part][:] for part in PARTS), (len(cells), len(var)))
    var.index = var.pop("name").mask(lambda names: names == "", var["gene_ids"]).to_numpy()
    atlas = gene_expression(ad.AnnData(matrix, cells, var), path)
    _check_one_genome(list(atlas.var.get("genome", pd.Series()).unique()), path)
    return atlas


def gene_expression(atlas: ad.AnnData, path: Path) -> ad.AnnData:
    """Leave out antibodies, guides and peaks, if a column tells them from genes."""
    for _, column in atlas.var.items():
        if 0 < (is_gene := (column == "Gene Expression").to_numpy()).sum() < len(column):
            account.note(path, "features", len(column), {"other than genes": (~is_gene).sum()})
            return atlas[:, is_gene].copy()
    return atlas


def _check_one_genome(genomes: list[str], path: Path) -> None:
    if len(named := [genome for genome in genomes if genome]) > 1:
        raise InputError(
            f"{path} holds several genomes: {examples(named, 10)}. Save one of them with "
            "scanpy.read_10x_h5(path, genome=NAME).write_h5ad('atlas.h5ad')."
        )
