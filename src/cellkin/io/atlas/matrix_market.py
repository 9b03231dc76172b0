"""Any Matrix Market file with lists of names beside it. Their lengths tell which list is which."""

import csv
import re
from itertools import islice
from pathlib import Path

import anndata as ad
import pandas as pd
from scipy import io, sparse
from xopen import xopen

from cellkin import account
from cellkin.errors import InputError, examples
from cellkin.io.atlas.tenx import gene_expression
from cellkin.io.tables import text
from cellkin.io.tables.annotations import CELL_NAMES

_GENES, _CELLS = re.compile("gene|feature|var", re.I), re.compile("barcode|cell|obs|meta", re.I)
_AXES = re.compile("row", re.I), re.compile("col", re.I)
_SYMBOL = re.compile(r".*(symbol|name).*", re.I)


def is_matrix(path: Path) -> bool:
    return ".mtx" in path.suffixes and not path.name.startswith(".")


def read_matrix_market(path: Path) -> tuple[ad.AnnData, bool]:
    """Read a file, or a folder's only one. Also say if it is still open which axis is the genes."""
    found = sorted(filter(is_matrix, path.rglob("*"))) if path.is_dir() else [path]
    # STARsolo leaves matrices of multi-mapped reads beside the usual one.
    usual = [file for file in found if "matrix.mtx" in file.name] or found
    if len(usual) != 1:
        raise InputError(
            f"{path} is not Zarr, and holds {len(found)} Matrix Market files "
            f"({examples((file.name for file in found), 8)}). Give one .mtx file as the atlas."
        )
    for other in sorted(set(found) - set(usual)):
        account.note(other, "files", 1, {f"passed over for {usual[0].name}": 1})
    with xopen(path := usual[0], "rb", threads=0) as handle:
        matrix = sparse.csr_matrix(io.mmread(handle))
    lists = _lists_beside(path, max(matrix.shape))
    rows, columns = (_lists_of(axis, matrix.shape, lists, path) for axis in (0, 1))
    for_genes = [
        any(_is_of_genes(_own_part(file, path)) for file in own) for own in (rows, columns)
    ]
    if for_genes[0] and not for_genes[1]:
        matrix, rows, columns = matrix.T.tocsr(), columns, rows
    is_open = for_genes[0] == for_genes[1]
    obs, var = _joined(rows, path, matrix.shape[0]), _joined(columns, path, matrix.shape[1])
    atlas = ad.AnnData(matrix, _with_names(obs, is_open), _with_names(var, True))
    return gene_expression(atlas, path), is_open


def _own_part(file: Path, matrix: Path) -> str:
    """A list's name, less the words that it shares with the matrix's."""
    starts = (matrix.name[: cut.end()] for cut in re.finditer("[._-]", matrix.name))
    return file.name[
        max((len(start) for start in starts if file.name.startswith(start)), default=0) :
    ]


def _is_of_genes(name: str) -> bool:
    return bool(_GENES.search(name) and not _CELLS.match(name))


def _lists_beside(matrix: Path, longest: int) -> dict[Path, list[str]]:
    lists = {}
    for file in sorted(matrix.parent.iterdir()):
        if file.is_file() and not (is_matrix(file) or file.name.startswith(".")):
            try:
                with text.open_text(file) as handle:
                    lists[file] = [line.rstrip("\n") for line in islice(handle, longest + 50)]
            except text.NotATable:
                continue
    return lists


def _lists_of(
    axis: int, shape: tuple[int, int], lists: dict[Path, list[str]], matrix: Path
) -> dict[Path, list[str]]:
    """The lists that fit an axis, with or without a header, and are named most like the matrix."""

    def fits(lines: list[str], size: int) -> bool:
        return len(lines) >= size and not any(map(str.strip, lines[size + 1 :]))

    fitting = [file for file in lists if fits(lists[file], shape[axis])]
    if abs(shape[0] - shape[1]) <= 1:  # then only the names can tell; 10x has genes in rows
        exact = [file for file in fitting if len(lists[file]) == shape[axis] != shape[1 - axis]]
        genes_first = not re.search("cells_x_genes|count_matrix|DGE", matrix.name)
        named = _AXES[axis], _GENES if genes_first != axis else _CELLS
        fitting = exact or [
            f for f in fitting if any(n.search(_own_part(f, matrix)) for n in named)
        ]
    if not fitting:
        raise InputError(
            f"{matrix} has {shape[axis]:,} {('rows', 'columns')[axis]}, but no list of that many "
            f"names lies beside it. There are: {examples((f.name for f in lists), 8)}."
        )
    shared = {file: len(file.name) - len(_own_part(file, matrix)) for file in fitting}
    return {file: lists[file] for file in fitting if shared[file] == max(shared.values())}


def _joined(lists: dict[Path, list[str]], matrix: Path, size: int) -> pd.DataFrame:
    """The lists' columns side by side. One without a header is called by its file and its place."""
    tables = []
    for file, lines in sorted(lists.items(), key=lambda item: len(item[0].name)):
        delimiter = next((mark for mark in text.DELIMITERS if mark in lines[size - 1]), "\t")
        has_header = any(map(str.strip, lines[size:]))
        cells = pd.DataFrame(csv.reader(lines[: size + has_header], delimiter=delimiter)).fillna("")
        cells, stem = cells.map(str.strip), _own_part(file, matrix).rsplit(".t", 1)[0]
        titles = (
            ["gene_ids", "gene_symbols"] if _is_of_genes(stem) and cells.shape[1] > 1 else [stem]
        )
        titles += [f"{stem} {place + 1}" for place in range(len(titles), cells.shape[1])]
        table = text.with_header(cells) if has_header else cells.set_axis(titles, axis=1)
        names = [title for title in table if not text.counts_up(table[title])] or list(table)
        tables.append(table[names].reset_index(drop=True))
        account.note(file, "names", size, {})
    joined = pd.concat(tables, axis=1)
    return joined.loc[:, ~joined.columns.duplicated()]


def _with_names(table: pd.DataFrame, of_genes: bool) -> pd.DataFrame:
    """Cells go by their barcodes, and genes by their symbols or else their ids."""
    distinct = [title for title in table if table[title].nunique() > len(table) / 4] or list(table)
    kind, first = _SYMBOL if of_genes else CELL_NAMES, table[distinct[0]]
    names = table.pop(next(filter(kind.fullmatch, distinct), distinct[0]))
    return table.set_axis(names.mask(names.isin(text.NO_VALUE[:3]), first).to_numpy(object))
