"""Deciding which columns of each file belong to which species, and turning their names to genes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from cellkin import account
from cellkin.errors import InputError
from cellkin.homology.formats.links import Column, Links, union
from cellkin.homology.ids.catalog import Catalog, check_not_swapped, rival
from cellkin.homology.ids.organisms import contradicts, resembles
from cellkin.progress import log

Pair = tuple[Catalog, Catalog]
CLOSE = 0.8  # of the best column's genes; a rat's symbols reach this in a mouse atlas
WORTH_A_HINT = 0.4  # a column that matches fewer is not preferred for its title
SHARED = 0.2  # two lists of names with more in common than this are of one vocabulary
_SHARD = re.compile(r"[_-](part|chunk|shard)?\d+$")


@dataclass(frozen=True)
class Assignment:
    """One way to read a file as the homology of two species: a column for each."""

    links: Links
    pair: Pair
    columns: tuple[Column, Column]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def counts(self) -> list[float]:
        return [catalog.best(column.table).count for catalog, column in self.sides]

    @property
    def hints(self) -> list[bool]:
        return [resembles(column.name, catalog.species) for catalog, column in self.sides]

    @property
    def sides(self) -> list[tuple[Catalog, Column]]:
        return list(zip(self.pair, self.columns, strict=True))


def gene_pairs(
    files: list[Links], pair: Pair, catalogs: Mapping[str, Catalog], others: set[str]
) -> tuple[pd.DataFrame, list[Links]]:
    """The homologs of two species, as rows `a` and `b` of their catalogs, and the files that had any.

    A column labelled with one of the `others` belongs to that species, and is not considered.
    """
    what = " and ".join(repr(catalog.species) for catalog in pair)
    found = (_assign(links, pair, catalogs, others) for links in files)
    chosen = _without_relatives([one for one in found if one])
    if not chosen:
        raise _no_homology(files, pair, what, several=len(catalogs) > 2)
    parts = []
    for one in chosen:
        own, n_used = _pairs(one)
        for catalog, column in one.sides:
            catalog.announce(column.table)
        left_out = one.links.left_out | {
            "without a gene of both atlases": len(one.links.rows) - n_used
        }
        account.note(
            one.links.source, f"rows, for {what}", n_used + sum(left_out.values()), left_out
        )
        parts += own
    if not parts:
        raise InputError(f"No row of {chosen[0].links.source} has a gene of both {what}.")
    pairs, one_way = union(parts, what)
    if one_way is None:
        log.warning("%s have hits in one direction only; they are used as they are", what)
    elif one_way:
        account.note(
            f"The hits of {what}",
            "gene pairs",
            len(pairs) + one_way,
            {"found in one direction only": one_way},
        )
    return pairs, [one.links for one in chosen]


def _candidates(
    links: Links, catalog: Catalog, catalogs: Mapping[str, Catalog], others: set[str]
) -> list[Column]:
    """The columns that may hold this species' genes. A name counts, unless the genes refute it."""
    columns = [one for one in links.columns if catalog.called in (one.name, one.title)]
    if not columns and (columns := [c for c in links.columns if c.table.label == catalog.species]):
        check_not_swapped(columns[0].table, catalog, catalogs.values())
    columns = columns or [
        one
        for one in links.columns
        if one.table.label not in others and not contradicts(one.name, catalog.species)
    ]
    matching = (one for one in columns if catalog.best(one.table).enough)
    found = [one for one in matching if not rival(one.table, catalog, catalogs.values())]
    return [one for one in found if not one.is_prose] or found


def _assign(
    links: Links, pair: Pair, catalogs: Mapping[str, Catalog], others: set[str]
) -> Assignment | None:
    labels = {column.table.label for column in links.columns}
    if len(labels - others) < min(len(labels), 2):
        return None
    first, second = (_candidates(links, catalog, catalogs, others) for catalog in pair)
    options = [
        Assignment(links, pair, (a, b))
        for a, b in product(first, second)
        if a is not b and (a.name != b.name or len(labels) == 1) and np.isin(a.rows, b.rows).any()
    ]
    # Failing that, both species may share the cells of one column.
    together = (Assignment(links, pair, (one, one)) for one in first if one in second)
    options = options or list(filter(_is_mixed, together))
    if not options:
        return None
    most = np.max([one.counts for one in options], axis=0)
    fair = [one for one in options if all(one.counts >= WORTH_A_HINT * most)] or options
    best, *rest = sorted(fair, key=lambda one: (sum(one.hints), sum(one.counts)), reverse=True)
    for other in rest:
        if sum(other.hints) == sum(best.hints) and _competes(other, best):
            raise _unclear(best, other)
    return best


def _competes(other: Assignment, best: Assignment) -> bool:
    """Whether another choice of columns fits about as well, and gives other pairs."""
    if other.names == best.names:
        return False
    if other.columns == best.columns[::-1]:
        close = sum(other.counts) == sum(best.counts) and not _is_mixed(best)
    else:
        close = all(np.array(other.counts) >= CLOSE * np.array(best.counts)) and not all(
            column in _same_species(best.links, catalog, own)
            for (catalog, own), column in zip(best.sides, other.columns, strict=True)
        )
    return close and _as_set(other) != _as_set(best)


def _without_relatives(chosen: list[Assignment]) -> list[Assignment]:
    """Of files such as hu_to_mo and hu_to_ra, only one is of this pair, however well both match."""
    labelled = [one for one in chosen if all(column.table.label for column in one.columns)]
    strangers = []
    for first, second in combinations(labelled, 2):
        same = [
            _SHARD.sub("", a) == _SHARD.sub("", b)
            for a, b in zip(first.names, second.names, strict=True)
        ]
        if sum(same) != 1:
            continue
        side = same.index(False)
        if first.hints[side] or second.hints[side]:
            strangers += [one for one in (first, second) if not one.hints[side]]
        elif _one_vocabulary(first.pair[side], first.columns[side], second.columns[side]):
            raise _unclear(first, second)
    return [one for one in chosen if not any(one is stranger for stranger in strangers)]


def _unclear(first: Assignment, second: Assignment) -> InputError:
    side = int(first.names[0] == second.names[0])
    species = first.pair[side].species
    return InputError(
        f"{first.names[side]!r} of {first.links.source} and {second.names[side]!r} of "
        f"{second.links.source} match the genes of {species!r} about equally well. Say which is "
        f"right with --table-species '{species}={first.names[side]}'."
    )


def _no_homology(files: list[Links], pair: Pair, what: str, several: bool) -> InputError:
    a, b = (catalog.species for catalog in pair)
    missing = f"There is no homology for {what}."
    for catalog in pair:
        tables = [column.table for links in files for column in links.columns]
        tables = [one for one in tables if not rival(one, catalog, pair)]
        if tables and not any(catalog.best(one).enough for one in tables):
            named = [one for one in tables if one.label == catalog.species]
            cause = catalog.mismatch(max(named or tables, key=lambda one: catalog.best(one).count))
            return InputError(f"{missing} {cause}") if several else cause
    return InputError(
        f"{missing} No table has a column of genes for each. Give their table with --homology "
        f"{a}:{b}=PATH, or {a}:{b}=same if they are one species, or name a species' column with "
        f"--table-species {b}=NAME."
    )


def _placed(catalog: Catalog, column: Column, strict: bool) -> np.ndarray:
    """The gene of each mention, or -1."""
    return catalog.place(column.table, any_case=not strict)[column.entries]


def _is_mixed(chosen: Assignment) -> bool:
    """Whether both columns hold both species, and the names tell which is which."""
    (first, a), (second, b) = chosen.sides
    if a is not b and a.table.label and b.table.label:  # the file says which is which
        return False
    strict = [catalog.best(column.table).exact for catalog, column in chosen.sides]
    if a is b:
        ours, theirs = _placed(first, a, strict[0]) >= 0, _placed(second, a, strict[1]) >= 0
        return bool(np.sum(ours & theirs) < SHARED * min(ours.sum(), theirs.sum()))

    def complete(*columns: Column) -> np.ndarray:
        found = np.zeros((2, len(chosen.links.rows)), bool)
        for side, column in enumerate(columns):
            found[side, column.rows[_placed(chosen.pair[side], column, strict[side]) >= 0]] = True
        return found[0] & found[1]

    turned = complete(b, a)
    return bool(turned.any() and turned.sum() > 2 * np.sum(turned & complete(a, b)))


def _one_vocabulary(catalog: Catalog, first: Column, second: Column) -> bool:
    """Whether the second column matches the atlas by names that the first has too."""
    matched = second.table.names[catalog.place(second.table) >= 0]
    own = matched.iloc[:, 0].astype(object)
    return bool(own.isin(set(first.table.names.iloc[:, 0])).mean() > SHARED)


def _same_species(links: Links, catalog: Catalog, main: Column) -> list[Column]:
    """The main column, and those that name its species by other ids, or in other rows."""
    return [main] + [
        one
        for one in links.columns
        if one is not main
        and not (links.directed or one.is_prose)
        and one.table.label == main.table.label
        and catalog.best(one.table).enough
        and (
            one.table.label
            or (
                catalog.best(one.table).exact
                and not (np.isin(one.rows, main.rows).any() and _one_vocabulary(catalog, main, one))
            )
        )
    ]


def _pairs(chosen: Assignment) -> tuple[list[tuple[int, pd.DataFrame]], int]:
    """A file's gene pairs, by the direction of their search, and how many of its rows had any.

    Each row is read by the first choice of columns that finds a gene of both species in it.
    """
    links, (a, b), mixed = chosen.links, chosen.columns, _is_mixed(chosen)
    strict = [mixed and catalog.best(column.table).exact for catalog, column in chosen.sides]
    own = (_same_species(links, catalog, column) for catalog, column in chosen.sides)
    more = [(x, y) for x, y in product(*own) if x is not y and (x, y) != (b, a)]
    done, parts = np.zeros(len(links.rows), bool), []
    for first, second in dict.fromkeys([(a, b), *[(b, a)] * mixed, *more]):
        genes = (
            _placed(chosen.pair[0], first, strict[0]),
            _placed(chosen.pair[1], second, strict[1]),
        )
        ours = np.flatnonzero((genes[0] >= 0) & ~done[first.rows])
        theirs = np.flatnonzero(genes[1] >= 0)
        here, there = links.cross(first.rows[ours], second.rows[theirs])
        here, there = ours[here], theirs[there]
        if first is second:
            here, there = here[here != there], there[here != there]
        done[rows := first.rows[here]] = True
        way = links.directed * (1 if first is links.columns[0] else -1)
        if len(rows):
            parts.append((way, links.rows.iloc[rows].assign(a=genes[0][here], b=genes[1][there])))
    return parts, int(done.sum())


def _as_set(chosen: Assignment) -> set[tuple[int, int]]:
    return {
        pair for _, part in _pairs(chosen)[0] for pair in zip(part["a"], part["b"], strict=True)
    }
