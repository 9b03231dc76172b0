"""A matrix of counts saved as CSV or TSV.

It is read row by row, as pandas takes minutes over a table that has a column for each cell.
"""

import csv
import math
from collections.abc import Callable
from itertools import compress, islice
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from cellkin.errors import InputError
from cellkin.io.tables import text

TOTALS = ("total", "totals", "sum", "grand total")


def read_count_table(path: Path) -> ad.AnnData:
    """Read a table with names along its top and left."""
    found = text.layout(path)
    body = text.head(path)[found.skipped + 1 :]
    sample = (cell for line in body for cell in text.split_line(line, found.delimiter)[1:])
    commas = text.decimal_mark(sample, path, found.delimiter == ";") == ","
    number = (lambda cell: float(cell.replace(",", "."))) if commas else float
    names, places, values = [], [], []
    with text.open_text(path) as handle:
        lines = islice(handle, found.skipped, None)
        rows = csv.reader(lines, delimiter=found.delimiter, skipinitialspace=True)
        header = [name.strip() for name in next(rows)]
        # R's write.table puts no cell above the row names.
        header = ["", *(header if len(header) < found.width else header[1:])]
        columns = list(filter(None, header))
        for row in filter(any, rows):
            counts = _numbers(row, header, len(columns), number, path)
            names.append(row[0].strip())
            places.append(np.flatnonzero(counts).astype(np.int32))
            values.append(counts[places[-1]])
    for name in (*names[-1:], *columns[-1:]):
        if name.lower() in TOTALS:
            raise InputError(
                f"{path} ends in {name!r}, which is neither a gene nor a cell. Delete it."
            )
    if not (names and columns):
        raise InputError(f"{path} has names, but no counts.")
    pointers = np.cumsum([0, *map(len, values)])
    matrix = sparse.csr_matrix(
        (np.concatenate(values), np.concatenate(places), pointers), (len(names), len(columns))
    )
    return ad.AnnData(matrix, obs=pd.DataFrame(index=names), var=pd.DataFrame(index=columns))


def _numbers(
    row: list[str], header: list[str], count: int, number: Callable[[str], float], path: Path
) -> np.ndarray:
    """The row's values in the columns that have a name."""
    if any(row[len(header) :]):
        raise InputError(
            f"Row {row[0]!r} of {path} has more values than there are names of columns."
        )
    row = row + [""] * (len(header) - len(row))
    try:
        return np.asarray_chkfinite(
            np.fromiter(map(number, compress(row, header)), np.float32, count)
        )
    except ValueError:
        cell, name = next(
            (cell, name)
            for cell, name in zip(row, header, strict=False)
            if name and not _fits(cell, number)
        )
    raise InputError(
        f"{path} has {repr(cell) if cell else 'no value'} in row {row[0]!r}, column {name!r}. A table "
        "of counts needs one row and one column of names, and a number in every other cell."
    )


def _fits(cell: str, number: Callable[[str], float]) -> bool:
    try:
        return math.isfinite(np.float32(number(cell)))
    except ValueError:
        return False
