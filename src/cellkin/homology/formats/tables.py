"""The one reader of tables whose cells hold genes, whichever program wrote them.

It finds the columns of genes, and those that give their species, group or weight. Which columns
belong to which atlas is left to ids/assign.py.
"""

import re
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError, unknown
from cellkin.homology.formats.hits import EVALUE, ReadOptions, to_numbers
from cellkin.homology.formats.links import COLUMNS, TYPE, Column, Links, NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.homology.ids.organisms import organisms_in, words
from cellkin.io.tables import text

MISSING = ("", "-", "*", ".", "#N/A", "N/A", "NULL")
MAX_NA = 5  # rows; NA in more of them is R's missing value, and not a gene
SAMPLE = 2000  # cells, by which a column's kind is told
_WEIGHT = re.compile(r"bit[ _]?score|bits|weight|score", re.I)
_TYPE = re.compile(r".*(homology|orthology)[ _]type", re.I)
_SPECIES = re.compile(r".*(species|organism|taxon|tax_?id).*", re.I)
_SPECIES_NAME = re.compile(r"[A-Z][a-z]+[ _][a-z]+|\S+\.(fa|faa|fasta|pep)")
_GROUP = re.compile(r"#?(h?og(_name|_?id)?|.*(group|cluster|family|class key|homologene).*)", re.I)
_FIRST_TITLE = re.compile(r"#.*|orthogroup|hog|group|cluster", re.I)
_HEADING = re.compile(r"(.*[ _.])?(gene|symbol|id|name)s?([ _.].*|\d\w*)?", re.I)
_MEASURE = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?%?|\d+(%|e-\d+)|\d{1,2}|", re.I)
_CONFIDENCE = re.compile(r"[\s:(]+[01]\.\d+\)?(?=[\s,;]|$)")  # InParanoid's, after each gene


def read_table(path: Path, options: ReadOptions) -> Links:
    """Read a table whose first row may be a header."""
    found = text.layout(path)
    top = [text.split_line(line, found.delimiter) for line in text.head(path)[found.skipped :]]
    top = [row for row in top if any(row)]
    has_header = _is_header(top, options)
    if not has_header and (len(set(map(len, top[1:]))) > 1 or top[0][0].endswith(":")):
        with text.open_text(path) as handle:  # no columns: each line lists a group
            lines = pd.DataFrame({"genes": [line.strip() for line in handle]})
        return table_links(lines[~lines["genes"].str.startswith("#")], str(path), options, False)
    cells = text.read_cells(path)
    table = text.with_header(cells)
    if not has_header:  # one that is not recognised does no harm: it is a row without genes
        table = cells.set_axis(table.columns, axis=1)
    return table_links(table, str(path), options, has_header)


def _is_header(rows: list[list[str]], options: ReadOptions) -> bool:
    """Whether the first row has titles where the second has none."""

    def sign(cell: str) -> int:
        telling = (kind.fullmatch(cell) for kind in (_WEIGHT, _TYPE, _SPECIES, _FIRST_TITLE))
        if cell == options.weight_column or (cell.count(" ") < 3 and any(telling)):
            return 2
        return bool(_HEADING.fullmatch(cell) or organisms_in(cell))

    below = rows[1] if len(rows) > 1 else []
    return (
        sum(sign(a) for a, b in zip_longest(rows[0], below, fillvalue="") if sign(a) > sign(b)) > 1
    )


def table_links(table: pd.DataFrame, source: str, options: ReadOptions, has_header: bool) -> Links:
    """Read a table of text, whose weights may be numbers already."""
    if options.weight_column not in (None, *table):
        raise unknown("column", options.weight_column, table, source)
    titles, n_read = list(table) if has_header else [], len(table)
    weight = options.weight_column or next(filter(_WEIGHT.fullmatch, titles), None)
    kind, evalue = (next(filter(one.fullmatch, titles), None) for one in (_TYPE, EVALUE))
    if evalue:
        table = table[~(_numbers(table[evalue], source, "E-value") >= options.evalue)]
    table = table.reset_index(drop=True)
    rows = pd.DataFrame({"bit_score": np.nan}, table.index)
    if weight:
        rows["bit_score"] = _numbers(table[weight], source, "weight")
    if kind:
        rows[TYPE] = table[kind]
    cells = table.drop(columns=list({weight, kind, evalue} - {None}))
    left_out = {f"with an E-value of {options.evalue:g} or more": n_read - len(table)}

    is_ours = set(COLUMNS[:4]) <= set(titles)
    named = [title for title in cells if is_ours or not _holds_measures(cells[title])]
    species = COLUMNS[:4:2] if is_ours else _species_columns(cells[named], has_header)
    key = next(filter(_GROUP.fullmatch, titles), None)
    genes = [t for t in named if t not in (key, *species) and not (titles and _SPECIES.match(t))]
    if len(species) == 1 and "Orthologs" not in titles and (key or not titles):
        key = key or cells.columns[0]  # a row for each gene, as in MGI's and InParanoid's tables
        genes, ties = [title for title in genes if title != key], dict.fromkeys(genes, species[0])
    else:
        key, ties = key if len(genes) == 1 else None, _species_of(genes, species, list(cells))
    if not genes or (len(cells.columns) > 1 and len(genes) < 2 and not key):
        raise text.NotATable(f"{source} needs two columns of genes, and has {len(genes)}.")

    groups = table.index.to_numpy()
    if key:
        groups, keys = pd.factorize(cells[key].mask(cells[key] == ""))
        rows = pd.DataFrame({"bit_score": np.nan}, range(len(keys)))
    # OrthoFinder heads each species' column with its name.
    by_title = bool(titles) and titles[0] in ("Orthogroup", "HOG") and not key
    columns = []
    for tie in dict.fromkeys(ties.get(title) for title in genes):
        own = [title for title in genes if ties.get(title) == tie]
        for label, part in (
            cells[own].groupby(cells[tie], sort=False) if tie else [("", cells[own])]
        ):
            part = part[groups[part.index] >= 0]
            for some in _together(part, bool(tie), split=not is_ours):
                name = str(label).split(",")[0] if key else label or by_title * some.columns[0]
                columns.append(_column(some, NameTable(name, some, source), groups, not is_ours))
    columns = [column for column in columns if len(column.rows)]
    is_clear = is_ours or by_title or bool(key and species)
    return Links(source, columns, rows, False, left_out, None if is_clear else cells)


def _numbers(column: pd.Series, source: str, what: str) -> np.ndarray:
    numbers, given = np.full(len(column), np.nan), ~(column.isin(text.NO_VALUE) | column.isna())
    numbers[given] = to_numbers(column[given], source, what)
    if (numbers < 0).any():
        raise InputError(f"{source} has a negative {what} in column {column.name!r}.")
    return numbers


def _spread(column: pd.Series) -> list[str]:
    distinct = column.unique()
    return list(distinct[:: 1 + len(distinct) // SAMPLE])


def _holds_measures(column: pd.Series) -> bool:
    """Whether these are scores, flags or row numbers, which could pass for Entrez ids."""
    values = column.iloc[int(len(column) > 1) :]
    return all(map(_MEASURE.fullmatch, _spread(values))) or text.counts_up(values)


def _species_columns(cells: pd.DataFrame, has_header: bool) -> list[str]:
    """The columns that name species, without those of taxon numbers if there are both."""
    found = [
        title
        for title, column in cells.items()
        if (
            _SPECIES.match(title)
            if has_header
            else all(map(_SPECIES_NAME.fullmatch, _spread(column)))
        )
        and column.nunique() <= max(len(column) // 2, 3)
    ]
    return [title for title in found if not cells[title].iloc[-1][-1:].isdigit()] or found


def _species_of(genes: list[str], species: list[str], titles: list[str]) -> dict[str, str]:
    """For each column of genes, the column of species with a like title, or else the nearest."""
    if len(species) == 1:
        alike = [title for title in genes if words(title) & words(species[0])]
        return dict.fromkeys(alike or genes[-1:], species[0])

    def distance(gene: str, other: str) -> tuple[int, int]:
        return len(words(other) ^ words(gene)), abs(titles.index(other) - titles.index(gene))

    return {g: min(species, key=lambda other: distance(g, other)) for g in genes if species}


def _together(cells: pd.DataFrame, one_species: bool, split: bool) -> list[pd.DataFrame]:
    """Columns of one species that name one gene a row are several names of that gene.

    Lists and prose beside those only describe it, as MGI's transcripts and map positions do.
    """
    single = [t for t in cells if one_species and not (split and _has_several_words(cells[t]))]
    return [cells[single]] if single else [cells[[title]] for title in cells]


def _has_several_words(column: pd.Series) -> bool:
    cells = _spread(column)
    return sum(bool(re.search(r"[\s,;]", cell)) for cell in cells) > len(cells) / 50


def _separators(column: pd.Series) -> str:
    """The pattern between the genes of a cell. It is empty for single genes, and for prose."""
    cells = [_CONFIDENCE.sub("", cell) for cell in _spread(column)]
    # A bar in nearly every cell is part of the ids, as in sp|P01308|INS_HUMAN.
    pattern = r"[\s,;|]+" if sum("|" in cell for cell in cells) < 0.8 * len(cells) else r"[\s,;]+"
    lists = [parts for cell in cells if len(parts := re.split(pattern, cell)) > 1]
    later = Counter(word for parts in lists for word in set(parts[1:]) if word not in MISSING)
    is_prose = max(later.values(), default=0) > max(2, len(lists) / 20)  # genes seldom recur
    return "" if is_prose or not re.search(pattern, "".join(column)) else pattern


def _column(cells: pd.DataFrame, about: NameTable, groups: np.ndarray, split: bool) -> Column:
    title = cells.columns[0]
    if split and cells.shape[1] == 1 and (pattern := _separators(cells[title])):
        apart = re.compile(f"{_CONFIDENCE.pattern}|{pattern}")
        cells = cells[title].astype(object).map(apart.split).explode().to_frame()
    missing = (*MISSING, "NA") if (cells == "NA").sum().max() > MAX_NA else MISSING
    absent = cells.isin(missing)
    cells = cells.mask(absent, "")[~absent.all(axis=1).to_numpy()]
    entries = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
    names = (
        cells.iloc[np.unique(entries, return_index=True)[1]].reset_index(drop=True).astype(object)
    )
    for name in list(names):  # ids such as Trinity's, and whole headers, carry further names
        parsed = header_fields(names[name].to_list())
        parsed = parsed.drop(columns="id") if parsed["id"].equals(names[name]) else parsed
        names = names.join(parsed.add_prefix(f"{name} → "))
    return Column(title, NameTable(about.label, names, about.source), groups[cells.index], entries)
