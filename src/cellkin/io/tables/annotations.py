"""Columns of cell annotations: joined from tables, used as filters, and read as labels."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellkin import account
from cellkin.errors import InputError, examples, unknown
from cellkin.io.tables import text
from cellkin.options import listed

type Tables = text.PathLike | pd.DataFrame | Sequence[text.PathLike | pd.DataFrame]
CELL_NAMES = re.compile(r"barcodes?|cell([_. ]?(id|name|barcode))?s?|obs_names|bc_wells", re.I)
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


def join_tables(obs: pd.DataFrame, sources: Tables | None, who: str) -> pd.DataFrame:
    """Add the tables' columns to `obs`. A cell that no table lists keeps what it had."""
    tables = [_rows_by_cell(source, obs.index, who) for source in listed(sources)]
    joined = obs.copy()
    for label in dict.fromkeys(label for table in tables for label in table):
        parts = [table[label] for table in tables if label in table]
        values = pd.concat(parts).sort_values(key=pd.isna, kind="stable")
        if (clash := values.groupby(level=0).nunique() > 1).any():
            raise InputError(
                f"The --obs tables of {who} have differing rows for the same cell, in column "
                f"{label!r}: {examples(clash.index[clash])}."
            )
        new, unlisted = (
            values[~values.index.duplicated()].reindex(obs.index),
            ~obs.index.isin(values.index),
        )
        if label in obs and unlisted.any():
            new = new.astype(object).mask(unlisted, obs[label].to_numpy(object)).infer_objects()
        joined[label] = new.array
    return joined


def _rows_by_cell(source: text.PathLike | pd.DataFrame, cells: pd.Index, who: str) -> pd.DataFrame:
    """A table's rows of these cells, by whichever of its columns holds their names."""
    given = isinstance(source, pd.DataFrame)
    table = (
        source.reset_index()
        if isinstance(source, pd.DataFrame)
        else text.with_header(text.read_cells(source))
    )
    name = "The --obs table" if given else str(source)
    overlap = {key: cells.isin(table[key].astype(str)).sum() for key in table}
    if not (most := max(overlap.values())):
        raise InputError(
            f"{name} names no cell of {who}. Its first column has {examples(table.iloc[:, 0])}; "
            f"the atlas has {examples(cells)}."
        )
    fitting = [key for key in table if overlap[key] > 0.9 * most]
    fitting = [key for key in fitting if CELL_NAMES.fullmatch(str(key))] or fitting
    names = table[fitting].astype(str)
    if names.ne(names[fitting[0]], axis=0).any(axis=None):
        raise InputError(
            f"In {name}, the columns {examples(fitting)} could each hold the cells' names. Call the "
            "right one 'barcode'."
        )
    table = table.drop(columns=fitting[0]).set_index(names[fitting[0]].to_numpy(object))
    known = table.index.isin(cells)
    account.note(name, "rows", len(table), {f"without a cell of {who}": (~known).sum()})
    decimal = "," if not given and text.layout(source).delimiter == ";" else "."
    return table[known] if given else table[known].apply(_typed, args=(decimal, name))


def _typed(column: pd.Series, decimal: str, source: str) -> pd.Series:
    """Numbers as numbers, unless that would change a label such as `007` or merge `1.1` and `1.10`."""
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct).mask(distinct.isin(set(text.NO_VALUE) - {"-"}))
    numbers = pd.to_numeric(values.str.replace(decimal, "."), errors="coerce")
    lossless = numbers.count() == values.count() and numbers.nunique() == values.nunique()
    if lossless and decimal == ",":
        text.decimal_mark(values.dropna(), source, points_may_group=True)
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
