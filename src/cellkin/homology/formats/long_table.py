"""Homology as the long table that crosses the API, and back."""

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.links import COLUMNS, TYPE, Links, NameTable, combine
from cellkin.homology.ids.catalog import Catalog

# A table that no atlas has settled keeps each gene's other names in columns that start so.
OTHER_NAME = {"a": "name_a:", "b": "name_b:"}
ANY_NAME = "name:"


def resolved_table(pairs: pd.DataFrame, pair: tuple[Catalog, Catalog]) -> pd.DataFrame:
    """The table for pairs whose ends are rows of these catalogs."""
    sides = [NameTable(catalog.species, catalog.genes.iloc[:, :1], "") for catalog in pair]
    return _frame(pairs, sides[0], sides[1])


def unresolved_table(files: list[Links]) -> pd.DataFrame:
    """The table in the files' own names, with every other candidate name beside them."""

    by_labels: dict[frozenset[str], list[Links]] = {}
    for links in files:
        by_labels.setdefault(frozenset([links.a.label, links.b.label]), []).append(links)
    if not by_labels:
        raise InputError("No table links two species. For `same`, give genes= too.")
    frames = []
    for members in by_labels.values():
        first, second = members[0].a.label, members[0].b.label
        if first == second:
            frames += [_frame(links.pairs, links.a, links.b) for links in members]
            continue
        a, b = _merged(members, first), _merged(members, second)
        oriented = [(links, links.a.label != first, _in_rows_of(links, a, b)) for links in members]
        frames.append(_frame(combine(oriented, f"{first!r} and {second!r}")[0], a, b))
    return pd.concat(frames, ignore_index=True)


def _merged(files: list[Links], label: str) -> NameTable:
    sides = [links.a if links.a.label == label else links.b for links in files]
    names = pd.concat([side.names for side in sides]).fillna("")
    return NameTable(label, names.drop_duplicates(names.columns[0]), sides[0].source)


def _in_rows_of(links: Links, a: NameTable, b: NameTable) -> pd.DataFrame:
    ends = {links.a.label: (links.a, "a"), links.b.label: (links.b, "b")}
    rows = {}
    for name, merged in (("a", a), ("b", b)):
        side, end = ends[merged.label]
        places = pd.Index(merged.names.iloc[:, 0]).get_indexer(pd.Index(side.names.iloc[:, 0]))
        rows[name] = places[links.pairs[end].to_numpy()]
    return links.pairs.assign(**rows)


def _frame(pairs: pd.DataFrame, a: NameTable, b: NameTable) -> pd.DataFrame:
    columns: dict[str, object] = {}
    others: dict[str, object] = {}
    for number, (end, side) in enumerate((("a", a), ("b", b))):
        names = side.names.iloc[pairs[end].to_numpy()]
        columns[f"species_{end}"] = side.label
        columns[f"gene_{end}"] = names.iloc[:, number if a is b else 0].to_numpy()
        start, extra = (ANY_NAME, names) if a is b else (OTHER_NAME[end], names.iloc[:, 1:])
        others |= {f"{start}{field}": column.to_numpy() for field, column in extra.items()}
    scores = {name: pairs[name].to_numpy() for name in ("bit_score", TYPE) if name in pairs}
    return pd.DataFrame(columns | scores | others)


def links_of(frame: pd.DataFrame) -> list[Links]:
    """Read a homology table that the user holds in memory."""
    if missing := [name for name in COLUMNS[:4] if name not in frame]:
        raise InputError(
            f"The homology table has no column {missing[0]!r}. It needs {', '.join(COLUMNS[:4])}, "
            "and may have bit_score."
        )
    if frame.empty:
        raise InputError("The homology table is empty.")
    files = []
    for labels, rows in frame.groupby(["species_a", "species_b"], observed=True, sort=False):
        first, second = map(str, labels)
        pairs = pd.DataFrame({"bit_score": _scores(rows)})
        if TYPE in rows:
            pairs[TYPE] = rows[TYPE].to_numpy()
        if first or second:
            a, pairs["a"] = _side(rows, first, ["gene_a"], OTHER_NAME["a"])
            b, pairs["b"] = _side(rows, second, ["gene_b"], OTHER_NAME["b"])
        else:
            a, pairs["a"] = _side(rows, "", [], ANY_NAME)
            b, pairs["b"] = a, pairs["a"]
        files.append(Links(a, b, pairs))
    return files


def _scores(rows: pd.DataFrame) -> np.ndarray:
    try:
        scores = (
            rows["bit_score"].to_numpy(float) if "bit_score" in rows else np.full(len(rows), np.nan)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The homology table's bit_score is not all numbers: {error}") from error
    if (scores < 0).any() or np.isinf(scores).any():
        raise InputError("The homology table has a negative or infinite bit_score.")
    return scores


def _side(
    rows: pd.DataFrame, label: str, own: list[str], start: str
) -> tuple[NameTable, np.ndarray]:
    fields = own + [name for name in map(str, rows) if name.startswith(start)]
    names = rows[fields].astype(object).fillna("").astype(str)
    entries = names.groupby(fields, sort=False).ngroup().to_numpy()
    distinct = names.iloc[np.unique(entries, return_index=True)[1]].astype(object)
    distinct = distinct.rename(columns=lambda name: name.removeprefix(start))
    return NameTable(label, distinct.reset_index(drop=True), "the homology table"), entries
