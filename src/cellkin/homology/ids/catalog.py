"""One species' genes, and how the names in a file are matched to them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellkin.errors import InputError, examples
from cellkin.homology.formats.links import TRANSLATED, NameTable
from cellkin.homology.ids import spelling
from cellkin.progress import log


@dataclass(frozen=True)
class NameMatch:
    """How well one field of a file matches the best column of an atlas's genes."""

    field: str
    names: spelling.Names
    column: str
    overlap: spelling.Overlap

    @property
    def origin(self) -> str:
        """The file's own column, where this field is a translation of it."""
        return self.field.split(TRANSLATED)[0]


@dataclass
class Catalog:
    """The genes that names are matched to. The first column of `genes` is what a gene is called."""

    species: str
    genes: pd.DataFrame
    totals: np.ndarray | None = None  # each gene's counts
    headers: NameTable | None = None
    gene_map: NameTable | None = None
    _matches: dict[NameTable, list[NameMatch]] = field(default_factory=dict)
    _announced: bool = False

    def __post_init__(self) -> None:
        self.columns = {str(name): spelling.Names(column) for name, column in self.genes.items()}

    def matches(self, side: NameTable) -> list[NameMatch]:
        """Each field of the side and each translation of one, against its best column, best first."""
        if side not in self._matches:
            fields = dict(side.fields)
            if self.headers and side is not self.headers:
                fields |= _translations(fields, self.headers)
            mapped = _translations(fields, self.gene_map) if self.gene_map else {}
            found = [self._match(name, names) for name, names in (fields | mapped).items()]
            if not found:
                raise InputError(f"{side.source} names no genes.")
            # The user's own map goes before whatever else matches.
            self._matches[side] = sorted(
                found,
                key=lambda match: (
                    not (match.field in mapped and match.overlap.enough),
                    -match.overlap.count,
                ),
            )
        return self._matches[side]

    def _match(self, name: str, names: spelling.Names) -> NameMatch:
        options = (
            NameMatch(name, names, column, spelling.overlap(names, genes))
            for column, genes in self.columns.items()
        )
        return max(options, key=lambda match: match.overlap.count)

    def count_known(self, names: Iterable[str]) -> int:
        """How many of these names are genes here."""
        return int(self._match("", spelling.Names(map(str, names))).overlap.count)

    def place(self, matches: list[NameMatch]) -> np.ndarray:
        """Each entry's gene, or -1. Later fields fill in only genes that earlier ones left."""
        places = np.full(len(matches[0].names.all), -1)
        fullest = max(matches, key=lambda match: match.overlap.count)
        report: list[str] = []
        for match in matches:
            if not (match is matches[0] or match is fullest or match.overlap.exact):
                continue
            found, tally = spelling.match(match.names, self.columns[match.column])
            fresh = (places < 0) & (found >= 0) & ~np.isin(found, places)
            if fresh.any():
                places[fresh] = found[fresh]
                more = f"{len(np.unique(found[fresh])):,} more by {match.field!r}"
                report.append(more if report else _describe(match, tally))
        self._announce(places, "; ".join(report))
        return places

    def _announce(self, places: np.ndarray, how: str) -> None:
        if self._announced:
            return
        self._announced = True
        matched = np.unique(places[places >= 0])
        shares = f"{len(matched):,} genes ({len(matched) / len(self.genes):.0%})"
        if self.totals is not None:
            shares += f" with {self.totals[matched].sum() / self.totals.sum():.0%} of the counts"
        log.info("%s: matched %s: %s", self.species, shares, how)

    def mismatch(self, side: NameTable, match: NameMatch) -> InputError:
        """The error for a file whose names are not these genes."""
        return InputError(
            f"Only {match.overlap.count:.0f} of the {len(self.genes):,} {self.species!r} genes match "
            f"{side.source}. It has {examples(match.names.distinct)}; the atlas has "
            f"{examples(self.columns[match.column].distinct)}. Check that the file is of this species, "
            f"or translate its ids with --gene-map {self.species}=FILE or --sequences "
            f"{self.species}=FASTA."
        )


def _translations(fields: dict[str, spelling.Names], table: NameTable) -> dict[str, spelling.Names]:
    """Look each field up in whichever column of the table holds it, and read off the others."""
    translated = {}
    for name, names in fields.items():
        overlaps = {key: spelling.overlap(names, keys) for key, keys in table.fields.items()}
        key = max(overlaps, key=lambda candidate: overlaps[candidate].count)
        if overlaps[key].enough:
            rows = spelling.match(names, table.fields[key])[0]
            for column in table.names.columns.drop(key):
                values = np.append(table.names[column].to_numpy(object), "")[rows]
                translated[f"{name}{TRANSLATED}{column}"] = spelling.Names(values)
    return translated


def _describe(match: NameMatch, tally: Counter[str]) -> str:
    rules = ", ".join(f"{count:,} {rule}" for rule, count in tally.items())
    return f"{match.field!r} against {match.column} ({rules})"


def rival(side: NameTable, catalog: Catalog, catalogs: Iterable[Catalog]) -> Catalog | None:
    """Another species that the side matches exactly, where it matches this one loosely at best."""
    own = catalog.matches(side)[0].overlap
    if own.exact:
        return None
    theirs = ((other, other.matches(side)[0].overlap) for other in catalogs)
    return next(
        (other for other, match in theirs if match.exact and 2 * match.cased > own.any_case), None
    )


def check_side(side: NameTable, catalog: Catalog, catalogs: Iterable[Catalog]) -> None:
    """Stop unless the names that were given for this species are its genes."""
    if other := rival(side, catalog, catalogs):
        raise InputError(
            f"{side.source} is given for {catalog.species!r}, but its names "
            f"({examples(other.matches(side)[0].names.distinct)}) match the {other.species!r} atlas "
            f"exactly, and the {catalog.species!r} atlas only loosely or not at all. Are the "
            "species swapped?"
        )
    if not catalog.matches(side)[0].overlap.enough:
        raise catalog.mismatch(side, catalog.matches(side)[0])
