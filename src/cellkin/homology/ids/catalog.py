"""One species' genes, and how the names in a file are matched to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellkin.errors import InputError, examples
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids import spelling
from cellkin.progress import log


@dataclass(frozen=True)
class NameMatch:
    """How well one field of a file matches the best column of an atlas's genes."""

    field: str
    names: spelling.Names
    column: str
    overlap: spelling.Overlap


@dataclass
class Catalog:
    """The genes that names are matched to. The first column of `genes` is what a gene is called."""

    species: str
    genes: pd.DataFrame
    headers: NameTable | None = None
    gene_maps: Sequence[NameTable] = ()
    called: str | None = None  # in the user's tables
    _matches: dict[NameTable, list[NameMatch]] = field(default_factory=dict)
    _places: dict[tuple[NameTable, bool], tuple[np.ndarray, str]] = field(default_factory=dict)
    _announced: set[NameTable] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.columns = {str(name): spelling.Names(column) for name, column in self.genes.items()}

    def matches(self, table: NameTable) -> list[NameMatch]:
        """Each field of a table and each translation of one, against its best column, best first."""
        if table not in self._matches:
            fields = dict(table.fields)
            if self.headers and table is not self.headers:
                fields |= _translations(fields, self.headers)
            mapped = {k: v for one in self.gene_maps for k, v in _translations(fields, one).items()}
            found = [self._match(name, names) for name, names in (fields | mapped).items()]
            if not found:
                raise InputError(f"{table.source} names no genes.")
            # The user's own map goes before whatever else matches.
            self._matches[table] = sorted(
                found,
                key=lambda one: (
                    not (one.field in mapped and one.overlap.enough),
                    -one.overlap.count,
                ),
            )
        return self._matches[table]

    def best(self, table: NameTable) -> spelling.Overlap:
        return max((one.overlap for one in self.matches(table)), key=lambda one: one.count)

    def _match(self, name: str, names: spelling.Names) -> NameMatch:
        options = (
            NameMatch(name, names, column, spelling.overlap(names, genes))
            for column, genes in self.columns.items()
        )
        return max(options, key=lambda match: match.overlap.count)

    def count_known(self, names: Iterable[str]) -> int:
        """How many of these names are genes here."""
        return int(self._match("", spelling.Names(map(str, names))).overlap.count)

    def place(self, table: NameTable, any_case: bool = True) -> np.ndarray:
        """Each entry's gene, or -1. Later fields fill in only genes that earlier ones left."""
        if (table, any_case) not in self._places:
            places, matches, how = np.full(len(table.names), -1), self.matches(table), []
            for match in matches:
                if match is matches[0] or match.overlap is self.best(table) or match.overlap.exact:
                    found, tally = spelling.match(match.names, self.columns[match.column], any_case)
                    fresh = (places < 0) & (found >= 0) & ~np.isin(found, places)
                    places[fresh] = found[fresh]
                    rules = ", ".join(f"{count:,} {rule}" for rule, count in tally.items())
                    how += [f"{match.field!r} against {match.column} ({rules})"] * bool(fresh.any())
            self._places[table, any_case] = places, "; then ".join(how)
        return self._places[table, any_case][0]

    def announce(self, table: NameTable) -> None:
        """Say how a table's names match."""
        if table in self._announced:
            return
        self._announced.add(table)
        places, how = self.place(table), self._places[table, True][1]
        count = len(np.unique(places[places >= 0]))
        log.info("%s: matched %d %r genes by %s", table.source, count, self.species, how)

    def mismatch(self, table: NameTable) -> InputError:
        """The error for a file whose names are not these genes."""
        match = self.matches(table)[0]
        return InputError(
            f"Only {match.overlap.count:.0f} of the {len(self.genes):,} {self.species!r} genes match "
            f"{table.source}. It has {examples(match.names.distinct)}; the atlas has "
            f"{examples(self.columns[match.column].distinct)}. Check that the file is of this species, "
            f"or translate its ids with --gene-map {self.species}=FILE or --sequences "
            f"{self.species}=FASTA."
        )


def _translations(fields: dict[str, spelling.Names], table: NameTable) -> dict[str, spelling.Names]:
    """Look each field up in whichever columns of the table hold it, and read off the others."""
    translated = {}
    for name, names in fields.items():
        overlaps = {key: spelling.overlap(names, keys) for key, keys in table.fields.items()}
        best, *others = sorted(overlaps, key=lambda key: -overlaps[key].count)
        if overlaps[best].enough:
            rows = spelling.match(names, table.fields[best])[0]
            for key in (key for key in others if overlaps[key].exact):
                rows = np.where(rows < 0, spelling.match(names, table.fields[key])[0], rows)
            for column in table.names.columns.drop(best):
                values = np.append(table.names[column].to_numpy(object), "")[rows]
                translated[f"{name} → {column} of {table.source}"] = spelling.Names(values)
    return translated


def rival(table: NameTable, catalog: Catalog, catalogs: Iterable[Catalog]) -> Catalog | None:
    """Another species that a table matches exactly, where it matches this one loosely at best."""
    own = catalog.best(table)
    theirs = () if own.exact else ((other, other.best(table)) for other in catalogs)
    return next(
        (other for other, one in theirs if one.exact and 2 * one.cased > own.any_case), None
    )


def check_not_swapped(table: NameTable, catalog: Catalog, catalogs: Iterable[Catalog]) -> None:
    if other := rival(table, catalog, catalogs):
        raise InputError(
            f"{table.source} is given for {catalog.species!r}, but its names "
            f"({examples(other.matches(table)[0].names.distinct)}) match the {other.species!r} atlas "
            f"exactly, and the {catalog.species!r} atlas only loosely or not at all. Are the "
            "species swapped?"
        )


def place_checked(table: NameTable, catalog: Catalog, catalogs: Iterable[Catalog]) -> np.ndarray:
    """The genes of names that were given for this species. Stop unless they are its genes."""
    check_not_swapped(table, catalog, catalogs)
    if not catalog.best(table).enough:
        raise catalog.mismatch(table)
    catalog.announce(table)
    return catalog.place(table)
