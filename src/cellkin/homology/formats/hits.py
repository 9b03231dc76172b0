"""Tables of search hits: BLAST, DIAMOND and MMseqs2 (formats 6 and 7), and HMMER (--tblout)."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.links import Links, NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text

BLAST_COLUMNS = (0, 1, 10, 11)  # query, subject, E-value, bit score
# By a word of the header: --domtblout, nhmmer's --tblout, and the other programs' --tblout.
HMMER_COLUMNS: dict[str, tuple[int, ...]] = {
    "tlen": (3, 0, 6, 7),
    "hmmfrom": (2, 0, 12, 13),
    "": (2, 0, 4, 5),
}
FIELD_NAMES = (
    ("query id", "query acc.ver", "query acc.", "qseqid", "qaccver", "query"),
    ("subject id", "subject acc.ver", "subject acc.", "sseqid", "saccver", "target"),
    ("evalue", "e-value"),
    ("bit score", "bitscore", "bits"),
)
_PROGRAM = re.compile(r"# (T?BLAST[NPX]|DIAMOND)")


def read_hits(path: Path, first: list[str], evalue: float) -> Links | None:
    """Read the file if it is a table of hits."""
    if _PROGRAM.match(first[0]) or any(line.startswith("# Fields:") for line in first):
        return _links(path, _read_commented(path, None, "\t"), evalue)
    if header := next((line for line in first[:3] if line.startswith("# target name")), None):
        columns = next(places for word, places in HMMER_COLUMNS.items() if word in header)
        return _links(path, _read_commented(path, columns, None), evalue)
    found = text.layout(path)
    row = text.split_line(first[found.skipped], found.delimiter)
    options = text.csv_options(found)
    if named := _find_fields(row):
        columns = named
        options["skiprows"] += 1
    elif len(row) >= 12 and sum(map(text.is_number, row[2:12])) >= 8:
        columns = BLAST_COLUMNS
    else:
        return None
    sample = (cell for line in first for cell in text.split_line(line, found.delimiter)[2:])
    text.decimal_mark(sample, path)
    return _links(path, _read_columns(path, columns, options), evalue)


def _find_fields(header: list[str]) -> tuple[int, ...] | None:
    names = [name.strip().lower() for name in header]
    places = [[names.index(name) for name in known if name in names] for known in FIELD_NAMES]
    return tuple(found[0] for found in places) if all(places) else None


def _read_commented(
    path: Path, columns: tuple[int, ...] | None, delimiter: str | None
) -> pd.DataFrame:
    """Rows with comments between them. BLAST names the columns in a `# Fields:` line."""
    rows = []
    with text.open_text(path) as handle:
        for number, line in enumerate(handle, 1):
            if line.startswith("# Fields:") and not columns:
                if not (columns := _find_fields(line.removeprefix("# Fields:").split(","))):
                    raise InputError(
                        f"{path} lacks the query id, subject id, evalue or bit score. It has"
                        f"{line.removeprefix('# Fields:').rstrip()}."
                    )
            elif line.strip() and not line.startswith("#"):
                cells = line.rstrip("\n").split(delimiter)
                if len(cells) <= max(columns or BLAST_COLUMNS):
                    raise InputError(f"{path} is truncated: line {number} has too few columns.")
                rows.append([cells[place] for place in columns or BLAST_COLUMNS])
    return pd.DataFrame(rows, columns=range(4), dtype=object)


def _read_columns(path: Path, columns: tuple[int, ...], options: dict) -> pd.DataFrame:
    ids = dict.fromkeys(columns[:2], object)
    with text.open_text(path) as handle:
        try:
            table = pd.read_csv(
                handle, usecols=list(columns), dtype=ids, low_memory=False, **options
            )
        except InputError:
            raise
        except ValueError as error:
            raise csv.Error(error) from error
    table = table[list(columns)].set_axis(range(4), axis=1)
    # Rows that a spreadsheet left empty make the scores text.
    return table if table[3].dtype.kind in "if" else table[(table != "").any(axis=1)]


def to_numbers(column: pd.Series, path: Path, what: str) -> np.ndarray:
    """A column as finite numbers, whether it has decimal points or commas."""
    numbers = column
    if column.dtype.kind not in "if":
        cells = column.astype(str)
        numbers = pd.to_numeric(
            cells.str.replace(text.decimal_mark(cells.unique(), path), "."), errors="coerce"
        )
    if not (finite := np.isfinite(numbers.to_numpy(float))).all():
        raise InputError(
            f"{path} is truncated or damaged: row {np.argmin(finite) + 1} has "
            f"{column.iloc[np.argmin(finite)]!r} as its {what}."
        )
    return numbers.to_numpy(float)


def _links(path: Path, table: pd.DataFrame, evalue: float) -> Links:
    if table.empty:
        raise InputError(f"{path} holds no hits.")
    bits, evalues = to_numbers(table[3], path, "bit score"), to_numbers(table[2], path, "E-value")
    if not (significant := evalues < evalue).any():
        raise InputError(
            f"No hit in {path} has an E-value under {evalue:g}, so that filter leaves no edge. The "
            f"best has {evalues.min():g}; raise --evalue."
        )
    named = re.match(
        r"(.+?)_to_(.+?)(\.(txt|tsv|csv|m8|tab|out|tbl|t?blast[npx]?|gz))*$", path.name
    )
    sides, rows = [], []
    for column, label in enumerate(named.groups()[:2] if named else (None, None)):
        codes, ids = pd.factorize(table[column].to_numpy(object)[significant])
        names = header_fields(list(ids))
        sides.append(
            NameTable(label or f"{path.name} {('queries', 'subjects')[column]}", names, str(path))
        )
        rows.append(codes)
    pairs = pd.DataFrame({"a": rows[0], "b": rows[1], "bit_score": bits[significant]})
    return Links(sides[0], sides[1], pairs, directed=True)
