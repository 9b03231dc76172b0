"""Columns of cell annotations: joined from tables, used as filters, and read as labels."""

import numpy as np
import pandas as pd

from cellkin.errors import InputError, examples, unknown
from cellkin.io.tables import text
from cellkin.progress import log

MAX_LABELS = 10_000
MAX_TYPE_PAIRS = 30_000_000


def column(obs: pd.DataFrame, name: str, where: str) -> pd.Series:
    """A column that the user named."""
    if name not in obs:
        raise unknown("column", name, obs.columns, where)
    return obs[name]


def as_labels(values: pd.Series) -> pd.Categorical:
    """Any column as text labels, without unused ones. Gaps and empty text are missing."""
    found = pd.Categorical(values if values.dtype != object else values.map(_text, "ignore"))
    found = found.remove_unused_categories()
    names = np.array([_text(label) for label in found.categories] + [""], object)
    order = pd.unique(names[names != ""])
    codes = pd.Index(order).get_indexer(pd.Index(names))[found.codes]
    return pd.Categorical.from_codes(codes, pd.Index(order, dtype=object), found.ordered)


def _text(label: object) -> str:
    # Integer labels turn into floats as soon as their column has a gap.
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return f"{label:.0f}" if whole else str(label)


def label_column(obs: pd.DataFrame, name: str, where: str) -> pd.Categorical:
    """A column that the user named, as labels of a sane number."""
    labels = as_labels(column(obs, name, where))
    if len(labels.categories) > MAX_LABELS:
        raise InputError(
            f"Column {name!r} of {where} has {len(labels.categories):,} different values, and the "
            f"limit is {MAX_LABELS:,}. Name a column of cell types or clusters."
        )
    return labels


def check_type_pairs(first: int, second: int) -> None:
    """Stop if two species have too many types to score every pair."""
    if first * second > MAX_TYPE_PAIRS:
        raise InputError(
            f"{first:,} and {second:,} types make too many pairs; the limit is "
            f"{MAX_TYPE_PAIRS:,}. Use coarser labels for one species."
        )


def group_codes(obs: pd.DataFrame, name: str, where: str) -> np.ndarray:
    """A column's labels as numbers from 0, where the cells without one are a group of their own."""
    return pd.factorize(label_column(obs, name, where).codes)[0]


def join_table(obs: pd.DataFrame, source: text.PathLike | pd.DataFrame, who: str) -> pd.DataFrame:
    """Add a table's columns to `obs`, by whichever of its columns holds the cell names."""
    given = isinstance(source, pd.DataFrame)
    table = source.reset_index() if isinstance(source, pd.DataFrame) else _read_annotations(source)
    name = "The --obs table" if given else str(source)
    overlap = {key: obs.index.isin(table[key].astype(str)).sum() for key in table}
    key = max(overlap, key=lambda candidate: overlap[candidate])
    if not overlap[key]:
        raise InputError(
            f"{name} names no cell of {who}. Its first column has {examples(table.iloc[:, 0])}; "
            f"the atlas has {examples(obs.index)}."
        )
    table = table if table[key].is_unique else table.drop_duplicates()
    table = table.set_index(table.pop(key).astype(str))
    table = table[table.index.isin(obs.index)]
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()]
        raise InputError(f"{name} has differing rows for the same cell: {examples(repeated)}.")
    log.info("%s: the table annotates %d of %d cells", who, overlap[key], len(obs))
    joined = obs.copy()
    decimal = "," if not given and text.layout(source).delimiter == ";" else "."
    for label, values in table.items():
        joined[label] = (values if given else _typed(values, decimal)).reindex(obs.index).array
    return joined


def _read_annotations(path: text.PathLike) -> pd.DataFrame:
    cells = text.read_cells(path)
    header, body = cells.iloc[0], cells.iloc[1:]
    if header.iloc[0] and not header.iloc[-1]:  # R's write.table puts no cell above the row names
        header = header.shift(1, fill_value="")
    return body.set_axis(text.column_names(header), axis=1)


def _typed(column: pd.Series, decimal: str) -> pd.Series:
    """Numbers as numbers, unless that would change a label such as `007` or merge `1.1` and `1.10`."""
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct).mask(distinct.isin(["", "NA"]))
    numbers = pd.to_numeric(values.str.replace(decimal, "."), errors="coerce")
    lossless = numbers.count() == values.count() and numbers.nunique() == values.nunique()
    typed = numbers if lossless and not values.str.match(r"0\d", na=False).any() else values
    return typed.iloc[codes].set_axis(column.index)


def subset_rows(obs: pd.DataFrame, filters: list[str], who: str) -> np.ndarray:
    """Mark the cells that have one of the listed values in each listed column."""
    wanted: dict[str, list[str]] = {}
    for condition in filters:
        # Either part may hold a colon, so the column is the longest that fits.
        fitting = [name for name in map(str, obs) if condition.startswith(f"{name}:")]
        if not fitting:
            if ":" not in condition:
                raise InputError(f"--subset takes COLUMN:VALUE, not {condition!r}.")
            raise unknown("column", condition.split(":")[0], obs.columns, who)
        name = max(fitting, key=len)
        wanted.setdefault(name, []).append(condition[len(name) + 1 :])
    keep = np.ones(len(obs), bool)
    for name, values in wanted.items():
        labels = as_labels(obs[name])
        for value in values:
            if value not in labels.categories:
                raise unknown("value", value, labels.categories, f"column {name!r} of {who}")
        keep &= labels.isin(values)
    return keep
