"""Homology as the long table that crosses the API, and back."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.formats.links import COLUMNS, TYPE, Column, Links, NameTable, union
from cellkin.homology.formats.tables import table_links

# Where no atlas has told a table's columns apart, its cells are kept in columns that start so.
ANY_NAME = "name:"


def pair_table(pairs: pd.DataFrame, a: NameTable, b: NameTable) -> pd.DataFrame:
    """The table for pairs whose ends are entries of these two, with their other names beside them."""
    columns: dict[str, object] = {}
    others: dict[str, object] = {}
    for end, table in (("a", a), ("b", b)):
        (_, first), *rest = table.names.iloc[pairs[end].to_numpy()].items()
        columns |= {f"species_{end}": table.label, f"gene_{end}": first.to_numpy()}
        others |= {f"name_{end}:{field}": column.to_numpy() for field, column in rest}
    scores = {name: pairs[name].to_numpy() for name in ("bit_score", TYPE) if name in pairs}
    return pd.DataFrame(columns | scores | others)


def unresolved_table(files: list[Links]) -> pd.DataFrame:
    """The table in the files' own names."""
    frames = [_as_it_is(links, links.cells) for links in files if links.cells is not None]
    by_species: dict[frozenset[str], list[tuple[Links, Column, Column]]] = {}
    for links in files:
        for a, b in _species_pairs(links) if links.cells is None else ():
            by_species.setdefault(frozenset([a.name, b.name]), []).append((links, a, b))
    frames += [_merged(members) for members in by_species.values()]
    if not frames:
        raise InputError("No table links two species. For `same`, give genes= too.")
    return pd.concat(frames, ignore_index=True)


def _as_it_is(links: Links, cells: pd.DataFrame) -> pd.DataFrame:
    titles = list(dict.fromkeys(column.title for column in links.columns)) or list(cells)
    ends = dict(zip(COLUMNS, ["", cells[titles[0]], "", cells[titles[:2][-1]]], strict=False))
    return pd.DataFrame(ends).join(links.rows).join(cells.add_prefix(ANY_NAME))


def _species_pairs(links: Links) -> Iterator[tuple[Column, Column]]:
    for a, b in combinations(links.columns, 2):
        if (a.name != b.name or links.directed) and np.isin(a.rows, b.rows).any():
            yield a, b


def _merged(members: list[tuple[Links, Column, Column]]) -> pd.DataFrame:
    """The union of the files of two species, which may name them in either order."""
    first = members[0][1].name
    ordered = [
        (links, 1, a, b) if a.name == first else (links, -1, b, a) for links, a, b in members
    ]
    tables = []
    for columns in ([a for *_, a, _ in ordered], [b for *_, b in ordered]):
        names = pd.concat([column.table.names for column in columns]).fillna("")
        names = names.drop_duplicates(names.columns[0] if members[0][0].directed else None)
        tables.append(NameTable(columns[0].name, names.reset_index(drop=True), ""))

    def entries(column: Column, merged: NameTable) -> np.ndarray:
        known = merged.names.iloc[:, :1] if members[0][0].directed else merged.names
        own = column.table.names.reindex(columns=known.columns, fill_value="")
        places = pd.MultiIndex.from_frame(known).get_indexer(pd.MultiIndex.from_frame(own))
        return places[column.entries]

    parts = []
    for links, way, a, b in ordered:
        here, there = links.cross(a.rows, b.rows)
        ends = {"a": entries(a, tables[0])[here], "b": entries(b, tables[1])[there]}
        parts.append((way * links.directed, links.rows.iloc[a.rows[here]].assign(**ends)))
    return pair_table(union(parts, " and ".join(repr(one.label) for one in tables))[0], *tables)


def links_of(frame: pd.DataFrame, source: str = "the homology table") -> list[Links]:
    """Read a homology table that the user holds in memory."""
    if missing := [name for name in COLUMNS[:4] if name not in frame]:
        raise InputError(
            f"The homology table has no column {missing[0]!r}. It needs {', '.join(COLUMNS[:4])}, "
            "and may have bit_score."
        )
    if frame.empty:
        raise InputError("The homology table is empty.")
    names = [name for name in map(str, frame) if name in COLUMNS[:4] or name.startswith("name")]
    cells = frame[names].astype(object).fillna("").astype(str)
    cells = cells.assign(**{name: frame[name] for name in ("bit_score", TYPE) if name in frame})
    plain = ((cells["species_a"] == "") & (cells["species_b"] == "")).to_numpy()
    kept = [name for name in cells if name.startswith(ANY_NAME)]
    parts = [cells[~plain].drop(columns=kept)]
    unnamed = COLUMNS[:4] if kept else COLUMNS[:4:2]
    parts += [cells[plain].drop(columns=unnamed).rename(columns=lambda n: n.removeprefix(ANY_NAME))]
    return [table_links(part, source, ReadOptions(), True) for part in parts if len(part)]
