"""Text files, and tables as people and spreadsheets save them."""

import csv
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from xopen import xopen

from cellkin.errors import InputError

PathLike = str | os.PathLike[str]

MAX_LINE = 50_000_000  # characters: the header of a table with a million cells fits
LINES_TO_SEE = 60
WIDE_LINE, WIDE_LINES_TO_SEE = 100_000, 5
DELIMITERS = "\t;,"
NO_VALUE = ("", "-", "NA", "NaN", "nan", "N/A", "#N/A")
OTHER_KINDS = {  # by their first bytes
    b"PK\x03\x04": "is an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook",
    b"\x89HDF": "is an HDF5 file, such as h5ad, and not plain text",
}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_MARKED_NUMBER = re.compile(r"[+-]?\d+[.,][\d.,]+([eE][+-]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
UNREADABLE = (OSError, EOFError, zlib.error, csv.Error, pd.errors.ParserError)


class NotATable(InputError):
    """The file is of another kind, rather than a damaged table."""


def existing(path: PathLike) -> Path:
    """The path, once it is known to be there."""
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"{found} does not exist. Check the path.")
    return found


class Text:
    """An open file that refuses a line which would fill the memory, whoever reads it."""

    def __init__(self, handle: TextIO, path: Path) -> None:
        self.handle, self.path, self.line_length = handle, path, 0

    def read(self, size: int) -> str:
        return self._checked(self.handle.read(size))

    def readline(self, size: int = MAX_LINE + 1) -> str:
        return self._checked(self.handle.readline(size))

    def __iter__(self) -> Iterator[str]:
        return iter(self.readline, "")

    def _checked(self, piece: str) -> str:
        end = piece.rfind("\n")
        self.line_length = len(piece) - end - 1 + (self.line_length if end < 0 else 0)
        if self.line_length > MAX_LINE:
            raise InputError(
                f"{self.path} has a line of over {MAX_LINE:,} characters, which is the limit."
            )
        return piece


@contextmanager
def open_text(path: PathLike) -> Iterator[Text]:
    """Open UTF-8 text, compressed or not. Faults in reading it become `InputError`."""
    found = existing(path)
    try:
        with xopen(found, "rt", encoding="utf-8-sig", threads=0) as handle:
            yield Text(handle, found)
    except UnicodeError as error:
        raise _not_text(found) from error
    except pd.errors.EmptyDataError as error:
        raise NotATable(f"{found} is empty.") from error
    except UNREADABLE as error:
        raise InputError(f"{found} is truncated, damaged or unreadable: {error}") from error


def _not_text(path: Path) -> InputError:
    with xopen(path, "rb", threads=0) as handle:
        kind = OTHER_KINDS.get(handle.read(4), "is not UTF-8 text")
    fix = (
        "Decompress it first"
        if "HDF5" in kind
        else "Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')"
    )
    # What is named as a table is never passed over as something else.
    error = InputError if {".csv", ".tsv", ".txt"} & set(path.suffixes) else NotATable
    return error(f"{path} {kind}. {fix}.")


def head(path: PathLike) -> list[str]:
    """The first lines, for telling what kind of file this is."""
    first: list[str] = []
    with open_text(path) as handle:
        for line in islice(handle, LINES_TO_SEE):
            first.append(line.rstrip("\n"))
            if len(first) >= WIDE_LINES_TO_SEE and len(line) > WIDE_LINE:
                break
    if not any(line.strip() for line in first):
        raise NotATable(f"{path} is empty.")
    if any("\0" in line for line in first):
        raise _not_text(existing(path))
    return first


@dataclass(frozen=True)
class Layout:
    """How a table is cut into cells, and how many lines stand above it."""

    delimiter: str
    skipped: int
    width: int


def layout(path: PathLike) -> Layout:
    """Find the delimiter that cuts the most lines into the same number of cells."""
    first = head(path)
    options: list[tuple[int, Layout]] = []
    for delimiter in DELIMITERS + " ":
        rows = [split_line(line, delimiter) for line in first]
        # A title, even one padded with delimiters, fills a single cell.
        table = [n for n, row in enumerate(rows) if sum(map(bool, row)) > 1 or _is_header(row)]
        widths = Counter(len(rows[n]) for n in table)
        if not table or (delimiter == " " and options):
            continue
        width, agreeing = widths.most_common(1)[0]
        start = next(n for n in table if len(rows[n]) >= width - 1 and first[n][:2] != "# ")
        start += _groups_columns([rows[n] for n in table if n >= start])
        # Proteinortho starts its header with the mark of a comment.
        start -= (
            start > 0
            and delimiter == "\t"
            and first[start - 1].count("\t") == width - 1 > 1
            and first[start - 1][:2] == "# "
        )
        options.append((agreeing, Layout(delimiter, start, max(widths))))
    if not options:
        raise NotATable(
            f"{path} is not a table: no line has two columns. It starts {first[0][:60]!r}."
        )
    return max(options, key=lambda option: option[0])[1]


def split_line(line: str, delimiter: str) -> list[str]:
    if line.startswith(("# ", "##")):
        return []
    if delimiter == " " or '"' not in line:
        return [cell.strip() for cell in line.split(delimiter.strip(" ") or None)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error:
        return []


def _is_header(row: list[str]) -> bool:
    # R and pandas leave the cell above the row names empty.
    return len(row) == 2 and not row[0] and bool(row[1])


def _groups_columns(rows: list[list[str]]) -> bool:
    """Whether the first row holds merged cells above the real header, which heads some numbers."""
    if len(rows) < 3 or all(rows[0][1:]) or not all(rows[1][1:]) or any(map(is_number, rows[1])):
        return False
    return any(
        name not in NO_VALUE and all(map(is_number, below))
        for name, *below in zip(*rows[1:], strict=False)
    )


def is_number(cell: str) -> bool:
    """Whether this is a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(cell))


def csv_options(found: Layout) -> dict[str, Any]:
    """What `pandas.read_csv` needs to read a table of this layout, with every name kept as typed."""
    return {
        "sep": r"\s+" if found.delimiter == " " else found.delimiter,
        "skiprows": found.skipped,
        "header": None,
        "na_filter": False,
        "skipinitialspace": found.delimiter in ",;",
    }


def read_cells(path: PathLike) -> pd.DataFrame:
    """Read a table as trimmed text, header row included, without empty rows and columns."""
    found = layout(path)
    with open_text(path) as handle:
        table = pd.read_csv(handle, names=range(found.width), dtype=str, **csv_options(found))
    table = table.apply(_trimmed)
    filled = table.astype(bool)
    if not filled.any(axis=None):
        raise InputError(f"{path} holds no table. Check that its quotes are closed.")
    return table.loc[filled.any(axis=1), filled.any(axis=0)].reset_index(drop=True)


def _trimmed(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)  # most columns repeat a few values
    return pd.Series(np.array([*map(str.strip, distinct), ""], object)[codes], column.index, object)


def with_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The rows below the first, under its titles."""
    header, body = cells.iloc[0], cells.iloc[1:]
    # R's write.table puts no cell above the row names.
    if header.iloc[0] and not header.iloc[-1] and (body.iloc[:, -1] != "").all():
        header = header.shift(1, fill_value="")
    return body.set_axis(column_names(header), axis=1)


def counts_up(column: pd.Series) -> bool:
    """Whether a column only numbers the rows."""
    if len(column) < 3 or str(column.iloc[0]) not in ("0", "1", "2"):
        return False
    return bool((pd.to_numeric(column, errors="coerce").diff().iloc[1:] == 1).all())


def column_names(header: pd.Series) -> list[str]:
    """Names for a table's columns from its first row; empty and repeated ones are numbered."""
    seen = Counter(header)
    return [
        name if name and seen[name] == 1 else f"{name or 'column'} {number}"
        for number, name in enumerate(header, 1)
    ]


def decimal_mark(cells: Iterable[str], path: PathLike, points_may_group: bool = False) -> str:
    """Whether these numbers have decimal points or commas. Refuse what may be thousands instead."""
    marked = [cell for cell in cells if _MARKED_NUMBER.fullmatch(cell)]
    commas = [cell for cell in marked if "," in cell]
    if commas and (point := next((cell for cell in marked if "." in cell), None)):
        doubt = f"both {commas[0]!r} and {point!r}"
    elif (commas or (marked and points_may_group)) and all(map(_GROUPED_NUMBER.fullmatch, marked)):
        doubt = repr(marked[0])
    else:
        return "," if commas else "."
    raise InputError(
        f"{path} has {doubt}, so it is unclear what marks decimals and what marks thousands. Save "
        "it with decimal points, and without thousands separators."
    )
