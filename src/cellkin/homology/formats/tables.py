"""Tables with a row for each pair of genes: BioMart, HCOP, or any with two columns of genes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cellkin.errors import InputError, unknown
from cellkin.homology.formats.hits import to_numbers
from cellkin.homology.formats.links import TRANSLATED, TYPE, Links, NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.io.tables import text
from cellkin.progress import log

MISSING = ("-", "")
_WEIGHT = re.compile(r"bit[ _]?score|bits|weight|score", re.IGNORECASE)
_TYPE = re.compile(r".*(homology|orthology)[ _]type", re.IGNORECASE)
_HEADING = re.compile(r"(.*[ _.])?(gene|symbol|id|name)s?([ _.].*)?", re.IGNORECASE)
_MEASURE = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?|\d{1,2}|", re.IGNORECASE)


def pair_links(cells: pd.DataFrame, names: list[str], path: Path, weight: str | None) -> Links:
    """Read a table whose first row, spelt out in `names`, may be a header or a pair."""
    if weight is not None and weight not in names:
        raise unknown("column", weight, names, str(path))
    weight = weight or next(filter(_WEIGHT.fullmatch, names), None)
    kind = next(filter(_TYPE.fullmatch, names), None)
    # A header that is not recognised does no harm: it is a pair that matches no gene.
    has_header = weight or kind or sum(bool(_HEADING.fullmatch(name)) for name in names) > 1
    table = cells.set_axis(names, axis=1).iloc[1 if has_header else 0 :].reset_index(drop=True)
    table = table.mask(table.isin(MISSING), "")
    genes = [
        name for name in names if name not in (weight, kind) and not _holds_measures(table[name])
    ]
    if len(genes) < 2:
        raise InputError(f"{path} needs two columns of genes, and has {len(genes)}.")
    pairs = pd.DataFrame({"a": table.index, "b": table.index, "bit_score": np.nan})
    if weight:
        pairs["bit_score"] = _weights(table[weight], path)
    elif len(genes) < len(names) - bool(kind):
        log.info("%s: no column is named as a weight, so every pair counts alike", path)
    if kind:
        pairs[TYPE] = table[kind]
    side = NameTable("", _with_parsed_ids(table[genes]), str(path))
    return Links(side, side, pairs)


def _holds_measures(column: pd.Series) -> bool:
    """Whether these are scores, flags or chromosome numbers, which could pass for Entrez ids."""
    values = column.iloc[1:].drop_duplicates()
    return len(values) > 0 and all(map(_MEASURE.fullmatch, values))


def _weights(column: pd.Series, path: Path) -> np.ndarray:
    weights = np.full(len(column), np.nan)
    given = ~column.isin(text.NO_VALUE).to_numpy()
    weights[given] = to_numbers(column[given], path, "weight")
    if (weights < 0).any():
        raise InputError(f"{path} has a negative weight in column {column.name!r}.")
    return weights


def _with_parsed_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Add the genes that ids such as Trinity's or GENCODE's carry inside them."""
    parsed: dict[str, pd.Series] = {}
    for name, column in table.items():
        codes, genes = pd.factorize(column)
        fields = header_fields([gene.replace(" ", "") for gene in genes]).drop(columns="id")
        fields = fields.iloc[codes].set_axis(table.index)
        parsed |= {f"{name}{TRANSLATED}{field}": values for field, values in fields.items()}
    return table.assign(**parsed)
