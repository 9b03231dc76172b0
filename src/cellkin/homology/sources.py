"""Everything that the user gave as homology, read once and then settled pair by pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from cellkin.core.threads import map_threads
from cellkin.errors import InputError, unknown
from cellkin.homology import assign, frames, ids
from cellkin.homology.catalog import Catalog
from cellkin.homology.hits import read_hits
from cellkin.homology.links import Links, Side
from cellkin.io import text

SAME = "same"
DEFAULT_EVALUE = 1e-6

Pair = tuple[str, str]
Source: TypeAlias = text.PathLike | pd.DataFrame
Homology: TypeAlias = (
    Source | Sequence[Source] | Mapping[Pair | str | None, Source | Sequence[Source]]
)


@dataclass(frozen=True)
class ReadOptions:
    evalue: float = DEFAULT_EVALUE


def by_pair(homology: Homology, species: Sequence[str]) -> dict[frozenset[str], list[Source]]:
    """Sort the sources by the pair that they are for; the empty set stands for every pair."""
    keyed = homology if isinstance(homology, Mapping) else {None: homology}
    found: dict[frozenset[str], list[Source]] = {}
    for key, sources in keyed.items():
        names = key.split(":") if isinstance(key, str) else key or ()
        for name in names:
            if species and name not in species:
                raise unknown("species", name, species, "the atlases")
        several = isinstance(sources, list | tuple)
        found.setdefault(frozenset(names), []).extend(sources if several else [sources])  # type: ignore[arg-type]
    return found


def _is_same(source: Source) -> bool:
    return isinstance(source, str) and source == SAME


class Evidence:
    """The files and tables for some species."""

    def __init__(self, homology: Homology, species: Sequence[str], options: ReadOptions) -> None:
        sources = by_pair(homology, species)
        self.same = {pair for pair, given in sources.items() if any(map(_is_same, given))}
        self.files = {
            pair: _read_all([source for source in given if not _is_same(source)], options)
            for pair, given in sources.items()
        }

    def all_files(self) -> list[Links]:
        return [links for files in self.files.values() for links in files]

    def count_known(self, names: pd.Index) -> int:
        """How many of these names the files know, at most."""
        asked = ids.Names(map(str, names))
        sides = (side for links in self.all_files() for side in (links.a, links.b))
        fields = (field for side in sides for field in side.fields.values())
        return int(max((ids.overlap(field, asked).count for field in fields), default=0))

    def settle(
        self, pair: tuple[Catalog, Catalog], catalogs: Mapping[str, Catalog]
    ) -> pd.DataFrame:
        """The homologs of two species, as rows `a` and `b` of their catalogs."""
        key = frozenset(catalog.species for catalog in pair)
        source = key if key in self.files else frozenset()
        if source in self.same:
            return _equal_names(pair)
        # A table for one atlas also serves another atlas of the same species.
        twins = {name for same in self.same if same & key for name in same}
        others = set() if source else set(catalogs) - key - twins
        return assign.gene_pairs(self.files.get(source, []), pair, catalogs, others)


def _equal_names(pair: tuple[Catalog, Catalog]) -> pd.DataFrame:
    # Loose rules look from one side, which must not depend on the species' order.
    turned = pair[0].columns["var_names"].all > pair[1].columns["var_names"].all
    first, second = pair[::-1] if turned else pair
    side = Side(first.species, first.genes, f"the {first.species!r} atlas")
    fits = second.fits(side)
    if not fits[0].overlap.enough:
        raise second.mismatch(side, fits[0])
    places = second.place(fits)
    ends = [np.flatnonzero(places >= 0), places[places >= 0]]
    return pd.DataFrame({"a": ends[turned], "b": ends[not turned], "bit_score": np.nan})


def _read_all(sources: list[Source], options: ReadOptions) -> list[Links]:
    tables = [source for source in sources if isinstance(source, pd.DataFrame)]
    paths = [text.existing(s) for s in sources if not isinstance(s, pd.DataFrame)]
    files = [file for path in paths for file in _files_in(path)]
    read = map_threads(lambda file: _read_file(file, options), files)
    return [links for table in tables for links in frames.links_of(table)] + read


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted([*path.glob("*"), *path.glob("*/*")])
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    # In SAMap's layout, the folder may hold databases and logs as well.
    found = [file for file in found if "_to_" in file.name] or found
    if not found:
        raise InputError(f"The folder {path} holds no homology tables.")
    return found


def _read_file(path: Path, options: ReadOptions) -> Links:
    first = text.head(path)
    if links := read_hits(path, first, options.evalue):
        return links
    raise InputError(f"{path} is not a table of BLAST hits.")
