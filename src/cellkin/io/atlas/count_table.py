"""A matrix of counts saved as CSV or TSV.

It is read row by row, as pandas takes minutes over a table that has a column for each cell.
"""

import csv
import re
from itertools import compress, islice
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from cellkin import account
from cellkin.errors import InputError, examples
from cellkin.io.tables import text

TOTALS = ("total", "totals", "sum", "grand total")
# Columns of numbers that describe a gene, as featureCounts and RSEM write them.
_ABOUT = re.compile(r"(\w+[_. ])?length|chr(om\w*)?|start|end|strand|entrez\w*|gene_?id", re.I)
_NAMES = re.compile(r"^$|^X$|id|gene|cell$|name|index|row", re.I)
_DATE = re.compile(
    r"\d\d?[-./ ](Mar|Mrz|Sep|Dec|Oct)\w*|(Mar|Sep|Dec)-\d\d|\d{4}-(03|09|12)-\d\d.*"
)
# One example of each of these tells what a table's points and commas mean.
_MARKS = [
    (mark, re.compile(rf"(?<!\S){start}\S*[{mark}]\S*"))
    for mark in ".,"
    for start in ("", r"(?![1-9]\d{0,2}([.,]\d{3})+(?!\S))")
]


def read_count_table(path: Path) -> ad.AnnData:
    """Read a table with names along its top and left."""
    found = text.layout(path)
    body = [text.split_line(line, found.delimiter) for line in text.head(path)[found.skipped + 1 :]]
    about, places, values, marked = [], [], [], {}
    with text.open_text(path) as handle:
        lines = islice(handle, found.skipped, None)
        rows = csv.reader(lines, delimiter=found.delimiter, skipinitialspace=True)
        header = [name.strip() for name in next(rows)]
        # R's write.table puts no cell above the row names.
        header = [""] * (len(header) < found.width) + header
        is_about = [_describes(name, n, body) for n, name in enumerate(header)]
        is_about[0] |= not any(is_about) or bool(_NAMES.search(header[0]))
        is_count = [bool(name) and not other for name, other in zip(header, is_about, strict=True)]
        columns = list(compress(header, is_count))
        for row in filter(any, rows):
            if any(row[len(header) :]):
                raise InputError(
                    f"Row {row[0]!r} of {path} has more values than there are columns."
                )
            row += [""] * (len(header) - len(row))
            cells = list(compress(row, is_count))
            joined = " ".join(cells)
            for kind in _MARKS:
                if kind not in marked and kind[0] in joined and (example := kind[1].search(joined)):
                    marked[kind] = example[0]
            counts = _numbers(
                [c.replace(",", ".") for c in cells] if "," in joined else cells,
                row[0],
                columns,
                path,
            )
            about.append([cell.strip() for cell in compress(row, is_about)])
            places.append(np.flatnonzero(counts).astype(np.int32))
            values.append(counts[places[-1]])
    if not (about and columns):
        raise InputError(f"{path} has names, but no counts.")
    pointers, data = np.cumsum([0, *map(len, values)]), np.concatenate(values)
    text.decimal_mark(marked.values(), path, found.delimiter == ";" or bool(np.any(data % 1 == 0)))
    obs = pd.DataFrame(about, columns=text.column_names(pd.Series(compress(header, is_about))))
    obs = obs.drop(
        columns=[t for t in obs.columns[:1] if obs.shape[1] > 1 and text.counts_up(obs[t])]
    )
    obs.index = obs.pop(obs.columns[0]).to_numpy(object)
    _check_names([*obs.index, *columns], [obs.index[-1], columns[-1]], path)
    account.note(
        path,
        "columns",
        len(columns) + obs.shape[1],
        {f"without counts ({examples(obs)})": obs.shape[1]},
    )
    matrix = sparse.csr_matrix((data, np.concatenate(places), pointers), (len(obs), len(columns)))
    return ad.AnnData(matrix, obs=obs, var=pd.DataFrame(index=columns))


def _describes(title: str, place: int, rows: list[list[str]]) -> bool:
    """Whether one of the first columns holds something else than counts, such as a second name."""
    cells = [
        row[place] for row in rows if place < min(len(row), 10) and row[place] not in text.NO_VALUE
    ]
    is_text = len(cells) > 1 and all(re.search("[A-DF-Za-df-z]", cell) for cell in cells)
    return is_text or bool(_ABOUT.fullmatch(title) and (place < 10 or "length" in title.lower()))


def _check_names(names: list[str], last: list[str], path: Path) -> None:
    if total := next((name for name in last if name.lower() in TOTALS), None):
        raise InputError(
            f"{path} ends in {total!r}, which is neither a gene nor a cell. Delete it."
        )
    if 0 < len(dates := list(filter(_DATE.fullmatch, names))) < len(names) / 2:
        raise InputError(
            f"{path} has genes that a spreadsheet turned into dates: {examples(dates)}. Two genes can "
            "give one date, so restore their names, such as MARCH1 or SEPT2, or delete their rows."
        )


def _numbers(cells: list[str], row: str, columns: list[str], path: Path) -> np.ndarray:
    try:
        return np.asarray_chkfinite(np.fromiter(map(float, cells), np.float32, len(cells)))
    except ValueError:
        place = int(
            np.argmin(np.isfinite(pd.to_numeric(cells, errors="coerce").astype(np.float32)))
        )
    raise InputError(
        f"{path} has {repr(cells[place]) if cells[place] else 'no value'} in row {row!r}, column "
        f"{columns[place]!r}. Each count must be a plain number, without thousands separators."
    )
