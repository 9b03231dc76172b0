"""Tables of search hits, in any columns: BLAST, DIAMOND, MMseqs2, and HMMER's --tblout."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.links import Links, NameTable, hit_links
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text

DEFAULT_EVALUE = 1e-6
Places = tuple[
    int, ...
]  # of the query, the subject, the E-value and, if there is one, the bit score
BLAST_COLUMNS = (0, 1, 10, 11)
# By a word of the header: --domtblout, nhmmer's --tblout, and the other programs' --tblout.
HMMER_COLUMNS = {"tlen": (3, 0, 6, 7), "hmmfrom": (2, 0, 12, 13), "": (2, 0, 4, 5)}
EVALUE = re.compile(r"e[-_. ]?value|expect(ed)? value", re.I)
FIELD_NAMES = (
    re.compile(r"query( (seq - )?id| acc\.(ver)?)?|qseqid|qacc(ver)?", re.I),
    re.compile(r"subject( (seq - )?id| acc\.(ver)?)?|sseqid|sacc(ver)?|target", re.I),
    EVALUE,
    re.compile(r"bit[_ ]?score|bits", re.I),
)
ROWS_TO_SEE = 300
_PROGRAM = re.compile(r"# (T?BLAST[NPX]|DIAMOND)")
_TINY = re.compile(r"[\d.,]+e-\d+", re.I)
_FILE_NAME = re.compile(r"(.+?)_to_([^.]+)")


@dataclass(frozen=True)
class ReadOptions:
    evalue: float = DEFAULT_EVALUE
    eggnog_level: str | None = None
    weight_column: str | None = None
    table_species: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.evalue >= 0:
            raise InputError(f"--evalue must be a number of 0 or more, not {self.evalue!r}.")


def read_hits(path: Path, first: list[str], evalue: float) -> Links | None:
    """Read the file if it is a table of hits."""
    if _PROGRAM.match(first[0]) or any(line.startswith("# Fields:") for line in first):
        return _links(path, _read_commented(path, None, "\t"), evalue)
    if header := next((line for line in first[:3] if line.startswith("# target name")), None):
        places = next(places for word, places in HMMER_COLUMNS.items() if word in header)
        return _links(path, _read_commented(path, places, None), evalue)
    found = text.layout(path)
    with text.open_text(path) as handle:
        lines = islice(handle, found.skipped, found.skipped + ROWS_TO_SEE)
        rows = [row for line in lines if any(row := text.split_line(line, found.delimiter))]
    options, named = text.csv_options(found), _named_places(rows[0])
    options["skiprows"] += bool(named)
    if not (columns := named or _guessed_places(rows, path)):
        return None
    text.decimal_mark((cell for row in rows for cell in row[2:]), path)
    with text.open_text(path) as handle:
        try:
            ids = dict.fromkeys(columns[:2], object)
            table = pd.read_csv(handle, usecols=columns, dtype=ids, low_memory=False, **options)
        except InputError:
            raise
        except ValueError as error:
            raise csv.Error(error) from error
    table = table[list(columns)].set_axis(range(len(columns)), axis=1)
    # Rows that a spreadsheet left empty make the scores text.
    return _links(
        path, table if table[2].dtype.kind in "if" else table[(table != "").any(axis=1)], evalue
    )


def _named_places(header: list[str]) -> Places | None:
    names = [name.strip("# \n") for name in header]
    found = [[n for n, name in enumerate(names) if kind.fullmatch(name)] for kind in FIELD_NAMES]
    return tuple(places[0] for places in found if places) if all(found[:3]) else None


def _guessed_places(rows: list[list[str]], path: Path) -> Places | None:
    """Without a header, E-values show by their exponents, and bit scores by how they follow those."""
    columns = list(zip(*(row for row in rows if len(row) == len(rows[0])), strict=True))
    numbers = {
        place: np.array([float(cell.replace(",", ".")) for cell in cells])
        for place, cells in enumerate(columns)
        if all(map(text.is_number, cells))
    }
    tiny = [place for place in numbers if any(map(_TINY.fullmatch, columns[place]))]
    twelve = sum(map(text.is_number, rows[0][2:12])) >= 8 and len(columns) >= 12
    if not (tiny or twelve):
        return None
    evalues = (tiny or [10])[0]
    ids = [place for place in range(len(columns)) if place not in numbers][:2]
    ids, others = ids if len(ids) == 2 else [0, 1], set(numbers) - {0, 1, evalues}
    known = numbers.get(evalues, np.zeros(len(columns[0]))) > 0
    if (
        len(tiny) == 1
        and known.sum() > 10
        and (logs := np.log2(numbers[evalues][known])).std() > 10
    ):
        # One more bit halves the E-value, give or take the lengths of the sequences.
        fitting = [place for place in others if (logs + numbers[place][known]).std() < 3]
        if len(fitting) == 1:
            return *ids, evalues, fitting[0]
    if twelve and (tiny == [10] or (not tiny and numbers.get(10, np.zeros(1)).max() <= 10)):
        return BLAST_COLUMNS
    if len(tiny) == 1 and not others:
        return *ids, evalues
    raise InputError(
        f"{path} holds hits, but not in BLAST's twelve columns, and it is not clear which column is "
        "the bit score. Add a first line that names the columns, such as: qseqid sseqid evalue bitscore"
    )


def _read_commented(path: Path, places: Places | None, delimiter: str | None) -> pd.DataFrame:
    """Rows with comments between them. BLAST names the columns in a `# Fields:` line."""
    rows, fields = [], ""
    with text.open_text(path) as handle:
        for number, line in enumerate(handle, 1):
            if line.startswith("# Fields:") and line != fields:
                fields, places = (
                    line,
                    _named_places(re.split("[,\t]", line.split(":", 1)[1].strip())),
                )
                if not places:
                    raise InputError(
                        f"{path} lacks the query, the subject or the evalue: {line[2:]}"
                    )
            elif line.strip() and not line.startswith("#"):
                cells = line.rstrip("\n").split(delimiter)
                if len(cells) <= max(places or BLAST_COLUMNS):
                    raise InputError(f"{path} is truncated: line {number} has too few columns.")
                rows.append([cells[place] for place in places or BLAST_COLUMNS])
    return pd.DataFrame(rows, dtype=object)


def to_numbers(column: pd.Series, source: object, what: str) -> np.ndarray:
    """A column as finite numbers, whether it has decimal points or commas."""
    numbers = column
    if column.dtype.kind not in "if":
        codes, cells = pd.factorize(column.astype(str), use_na_sentinel=False)
        mark = text.decimal_mark(cells, str(source))
        numbers = pd.to_numeric(cells.str.replace(mark, "."), errors="coerce")[codes]
    if not (finite := np.isfinite(numbers.to_numpy(float))).all():
        raise InputError(
            f"{source} is truncated or damaged: row {np.argmin(finite) + 1} has "
            f"{column.iloc[np.argmin(finite)]!r} as its {what}."
        )
    return numbers.to_numpy(float)


def _links(path: Path, table: pd.DataFrame, evalue: float) -> Links:
    if table.empty:
        raise text.NotATable(f"{path} holds no hits.")
    bits = to_numbers(table[3], path, "bit score") if 3 in table else np.full(len(table), np.nan)
    evalues = to_numbers(table[2], path, "E-value")
    if not (significant := evalues < evalue).any():
        raise text.NotATable(
            f"No hit in {path} has an E-value under {evalue:g}, so that filter leaves no edge. The "
            f"best has {evalues.min():g}; raise --evalue."
        )
    ends = []
    for place, label in enumerate(
        named.groups() if (named := _FILE_NAME.match(path.name)) else ("", "")
    ):
        entries, ids = pd.factorize(table[place].to_numpy(object)[significant])
        ends.append((NameTable(label, header_fields(list(ids)), str(path)), entries))
    left_out = {f"with an E-value of {evalue:g} or more": int(np.sum(~significant))}
    return replace(hit_links(str(path), ends, bits[significant]), left_out=left_out)
