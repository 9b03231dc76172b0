"""A matrix of counts saved as CSV or TSV."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from cellkin.errors import InputError
from cellkin.io import text

TOTALS = ("total", "totals", "sum", "grand total")
VALUES_PER_CHUNK = 20_000_000


def read_count_table(path: Path) -> ad.AnnData:
    """Read a table with names along its top and left, a chunk of rows at a time."""
    found = text.layout(path)
    options = text.csv_options(found)
    body = text.head(path)[found.skipped + 1 :]
    cells = (cell for line in body for cell in text.split_line(line, found.delimiter)[1:])
    options["decimal"] = text.decimal_mark(cells, path, found.delimiter == ";")
    with text.open_text(path) as handle:
        header = pd.read_csv(handle, nrows=1, dtype=str, **options).iloc[0].str.strip()
    # R's write.table puts no cell above the row names.
    columns = header.to_numpy() if len(header) < found.width else header.to_numpy()[1:]
    named = np.flatnonzero(columns != "")
    options |= {"skiprows": found.skipped + 1, "na_filter": True, "keep_default_na": False}
    names, blocks = [], []
    with text.open_text(path) as handle:
        step = max(1, VALUES_PER_CHUNK // found.width)
        for chunk in pd.read_csv(handle, dtype={0: str}, na_values=[""], chunksize=step, **options):
            chunk = chunk.dropna(how="all").reindex(columns=range(len(columns) + 1))
            names += chunk[0].fillna("").str.strip().to_list()
            blocks.append(sparse.csr_matrix(_numbers(chunk, named + 1, columns[named], path)))
    for name in (*names[-1:], *columns[named][-1:]):
        if name.lower() in TOTALS:
            raise InputError(
                f"{path} ends in {name!r}, which is neither a gene nor a cell. Delete it."
            )
    if not names:
        raise InputError(f"{path} has names, but no counts.")
    obs, var = pd.DataFrame(index=names), pd.DataFrame(index=columns[named].astype(str))
    return ad.AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=var)


def _numbers(chunk: pd.DataFrame, places: np.ndarray, names: np.ndarray, path: Path) -> np.ndarray:
    cells = chunk[places]
    try:
        values = cells.to_numpy(np.float32)
    except ValueError:
        values = cells.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)
    if len(wrong := np.argwhere(np.isnan(values))):
        row, column = wrong[0]
        value = cells.iat[row, column]
        raise InputError(
            f"{path} has {'no value' if pd.isna(value) else repr(value)} in row "
            f"{chunk[0].iat[row]!r}, column {names[column]!r}. A table of counts needs one row and "
            "one column of names, and a number in every other cell."
        )
    return values
