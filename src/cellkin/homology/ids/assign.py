"""Deciding which file, direction and column belongs to which species, and turning names to genes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.links import Links, NameTable, combine
from cellkin.homology.ids.catalog import Catalog, NameMatch, check_side, rival
from cellkin.progress import log


@dataclass(frozen=True)
class Assignment:
    """One way to read a file as the homology from a first species to a second."""

    links: Links
    turned: bool
    matches: tuple[list[NameMatch], list[NameMatch]]

    @property
    def sides(self) -> tuple[NameTable, NameTable]:
        return (self.links.b, self.links.a) if self.turned else (self.links.a, self.links.b)

    @property
    def labels(self) -> tuple[str, ...]:
        """The file's words for the two species: its sides' labels, or else the columns' names."""
        return tuple(
            side.label or matches[0].field
            for side, matches in zip(self.sides, self.matches, strict=True)
        )

    @property
    def enough(self) -> bool:
        return all(matches[0].overlap.enough for matches in self.matches)

    @property
    def matched(self) -> float:
        return sum(max(match.overlap.count for match in matches) for matches in self.matches)


def gene_pairs(
    files: list[Links],
    pair: tuple[Catalog, Catalog],
    catalogs: Mapping[str, Catalog],
    others: set[str],
) -> pd.DataFrame:
    """The homologs of two species, as rows `a` and `b` of their catalogs.

    A side labelled with one of the `others` belongs to that species, and is not considered.
    """
    species = tuple(catalog.species for catalog in pair)
    what = f"{species[0]!r} and {species[1]!r}"
    usable = [links for links in files if not others & {links.a.label, links.b.label}]
    chosen = _named(usable, pair, catalogs) or _best_matching(usable, pair, catalogs, what)
    pairs, one_way = combine([(r.links, r.turned, _resolve(r, pair)) for r in chosen], what)
    if one_way:
        log.warning("%s have hits in one direction only; they are used as they are", what)
    if pairs.empty:
        raise InputError(f"No row of {chosen[0].links.a.source} has a gene of both {what}.")
    return pairs


def _assignments(links: Links, pair: tuple[Catalog, Catalog]) -> list[Assignment]:
    if links.a is links.b:
        # A column names the genes of one species only, so the others cannot fill in for it.
        first, second = (_by_column(catalog.matches(links.a)) for catalog in pair)
        return [
            Assignment(links, False, (first[a], second[b]))
            for a, b in product(first, second)
            if a != b
        ]
    return [
        Assignment(links, False, (pair[0].matches(links.a), pair[1].matches(links.b))),
        Assignment(links, True, (pair[0].matches(links.b), pair[1].matches(links.a))),
    ]


def _by_column(matches: list[NameMatch]) -> dict[str, list[NameMatch]]:
    columns: dict[str, list[NameMatch]] = {}
    for match in matches:
        columns.setdefault(match.origin, []).append(match)
    return columns


def _named(
    files: list[Links], pair: tuple[Catalog, Catalog], catalogs: Mapping[str, Catalog]
) -> list[Assignment]:
    """The files that name both species. Their word counts, unless the genes contradict it."""
    species = {catalog.species for catalog in pair}
    chosen = []
    for links in files:
        if {links.a.label, links.b.label} == species:
            turned = links.a.label != pair[0].species
            sides = (links.b, links.a) if turned else (links.a, links.b)
            for side, catalog in zip(sides, pair, strict=True):
                check_side(side, catalog, catalogs.values())
            chosen.append(
                Assignment(links, turned, (pair[0].matches(sides[0]), pair[1].matches(sides[1])))
            )
    return chosen


def _best_matching(
    files: list[Links], pair: tuple[Catalog, Catalog], catalogs: Mapping[str, Catalog], what: str
) -> list[Assignment]:
    """The reading that matches the most genes, and its reverse if it is a one-way search."""
    assignments = [assignment for links in files for assignment in _assignments(links, pair)]
    plausible = [r for r in assignments if r.enough and not _claimed(r, pair, catalogs)]
    if not plausible:
        raise _no_homology(assignments, pair, what, several=len(catalogs) > 2)

    def rank(assignment: Assignment) -> tuple[int, float]:
        return _hints(assignment, pair), assignment.matched

    top = max(assignment.matched for assignment in plausible)
    ranked = sorted((r for r in plausible if r.matched >= 0.9 * top), key=rank, reverse=True)
    best = ranked[0]
    if best.links.directed:
        others = (r for r in plausible if r.links.directed and r.links is not best.links)
        back = max((r for r in others if _is_reverse(r, best)), key=rank, default=None)
        return [best] if back is None else [best, back]
    for tied in (other for other in ranked[1:] if rank(other) == rank(best)):
        if _as_set(tied, pair) != _as_set(best, pair):
            raise InputError(
                f"In {best.links.a.source}, {best.labels} and {tied.labels} match the genes of "
                f"{what} equally well. Keep one column for each species, and name it after that species."
            )
    return [best]


def _is_reverse(assignment: Assignment, of: Assignment) -> bool:
    named = all("_to_" in r.links.a.source for r in (assignment, of))
    return assignment.turned != of.turned and (assignment.labels == of.labels or not named)


def _claimed(
    assignment: Assignment, pair: tuple[Catalog, Catalog], catalogs: Mapping[str, Catalog]
) -> bool:
    """Whether either side is clearly of another species."""
    sides: Iterable[NameTable] = assignment.sides
    if assignment.links.a is assignment.links.b:
        sides = [assignment.links.a.only(matches[0].origin) for matches in assignment.matches]
    return any(
        rival(side, catalog, catalogs.values()) for side, catalog in zip(sides, pair, strict=True)
    )


def _hints(assignment: Assignment, pair: tuple[Catalog, Catalog]) -> int:
    """How many labels resemble their species' name, as `hu` and `human_symbol` do `human`."""
    names = [catalog.species.lower() for catalog in pair]
    labels = [label.lower() for label in assignment.labels]
    return sum(
        name in label or name.startswith(label) for name, label in zip(names, labels, strict=True)
    )


def _as_set(assignment: Assignment, pair: tuple[Catalog, Catalog]) -> set[tuple[int, int]]:
    pairs = _resolve(assignment, pair)
    return set(zip(pairs["a"], pairs["b"], strict=True))


def _no_homology(
    assignments: list[Assignment], pair: tuple[Catalog, Catalog], what: str, several: bool
) -> InputError:
    a, b = (catalog.species for catalog in pair)
    missing = f"There is no homology for {what}."
    fix = f"Give their table with --homology {a}:{b}=PATH, or {a}:{b}=same if they are one species."
    if assignments:
        best = max(assignments, key=lambda assignment: assignment.matched)
        for side, matches, catalog in zip(best.sides, best.matches, pair, strict=True):
            if not matches[0].overlap.enough:
                cause = catalog.mismatch(side, matches[0])
                return InputError(f"{missing} {cause}") if several else cause
    return InputError(f"{missing} {fix}")


def _resolve(assignment: Assignment, pair: tuple[Catalog, Catalog]) -> pd.DataFrame:
    pairs = assignment.links.pairs
    ends = ("b", "a") if assignment.turned else ("a", "b")
    a, b = (
        catalog.place(matches)[pairs[end].to_numpy()]
        for catalog, matches, end in zip(pair, assignment.matches, ends, strict=True)
    )
    return pairs.assign(a=a, b=b)[np.minimum(a, b) >= 0]
