"""Everything that the user gave as homology, read once and then resolved pair by pair."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cellkin import account
from cellkin.errors import InputError, unknown
from cellkin.homology.formats import long_table
from cellkin.homology.formats.fasta import Sequences, read_fasta
from cellkin.homology.formats.files import read_files
from cellkin.homology.formats.gene_maps import GeneMap, read_gene_maps
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.formats.links import Links, NameTable
from cellkin.homology.ids import assign, spelling
from cellkin.homology.ids.catalog import Catalog, place_checked
from cellkin.homology.search import export
from cellkin.homology.search.isoforms import without_isoforms
from cellkin.homology.search.pairs import search_both_ways
from cellkin.io.store.cache import Cache
from cellkin.io.store.output import check_outputs
from cellkin.io.tables import text
from cellkin.options import listed, per_species

SAME = "same"
EVERY_PAIR: frozenset[str] = frozenset()

Pair = tuple[str, str]
type Fastas = Mapping[str, text.PathLike | Sequence[text.PathLike]]
type GeneMaps = Mapping[str, GeneMap | Sequence[GeneMap]]
type Source = text.PathLike | pd.DataFrame
type Homology = Source | Sequence[Source] | Mapping[Any, Source | Sequence[Source]] | None


def by_pair(homology: Homology, species: Sequence[str]) -> dict[frozenset[str], list[Source]]:
    """Sort the sources by the pair that they are for."""
    keyed = homology if isinstance(homology, Mapping) else {None: homology}
    found: dict[frozenset[str], list[Source]] = {}
    for key, sources in keyed.items():
        names = key.split(":") if isinstance(key, str) and key not in species else key or ()
        names = [names] if isinstance(names, str) else names
        for name in names:
            if species and name not in species:
                raise unknown("species", name, species, "the atlases")
        # A file under one species' name, such as its eggNOG table, serves all its pairs.
        pair = frozenset(names) if len(names) > 1 else EVERY_PAIR
        if sources is not None:
            found.setdefault(pair, []).extend(listed(sources))
    return found


def _is_same(source: Source) -> bool:
    return isinstance(source, str) and source == SAME


@dataclass
class HomologyInputs:
    """The tables, sequences and gene maps of some species."""

    options: ReadOptions
    files: dict[frozenset[str], list[Links]] = field(default_factory=dict)
    same: set[frozenset[str]] = field(default_factory=set)
    sequences: dict[str, Sequences] = field(default_factory=dict)
    gene_maps: dict[str, list[NameTable]] = field(default_factory=dict)
    genes: dict[str, np.ndarray] = field(default_factory=dict)  # of each species' sequences
    used: set[Links] = field(default_factory=set)

    @classmethod
    def read(
        cls,
        species: Sequence[str],
        options: ReadOptions,
        homology: Homology = None,
        sequences: Fastas | None = None,
        gene_map: GeneMaps | None = None,
    ) -> HomologyInputs:
        homologs = cls(options)
        per_species(options.table_species, species, "--table-species")
        for pair, sources in by_pair(homology, species).items():
            if any(map(_is_same, sources)):
                homologs.same.add(pair)
            tables = [source for source in sources if isinstance(source, pd.DataFrame)]
            paths = [s for s in sources if not (isinstance(s, pd.DataFrame) or _is_same(s))]
            in_memory = [links for table in tables for links in long_table.links_of(table)]
            homologs.files[pair] = in_memory + read_files(paths, options)
        for name, path in per_species(sequences, species, "--sequences").items():
            if listed(path):
                homologs.sequences[name] = read_fasta(path, name)
        for name, source in per_species(gene_map, species, "--gene-map").items():
            if source is not None:
                homologs.gene_maps[name] = read_gene_maps(source, name)
        return homologs

    def all_files(self) -> list[Links]:
        return [links for files in self.files.values() for links in files]

    def count_known(self, names: pd.Index) -> int:
        """How many of these names the files know, at most."""
        asked = spelling.Names(map(str, names))
        tables = [column.table for links in self.all_files() for column in links.columns]
        tables += [one.name_table for one in self.sequences.values()]
        tables += [table for own in self.gene_maps.values() for table in own]
        fields = (field for table in tables for field in table.fields.values())
        return int(max((spelling.overlap(field, asked).count for field in fields), default=0))

    def catalog(self, species: str, genes: pd.DataFrame) -> Catalog:
        """A species' genes, with what translates other ids to them."""
        headers = self.sequences[species].name_table if species in self.sequences else None
        maps, called = self.gene_maps.get(species, []), self.options.table_species.get(species)
        titles = {n for links in self.all_files() for c in links.columns for n in (c.name, c.title)}
        if called is not None and called not in titles:
            raise unknown("column or species", called, titles, "the homology tables")
        return Catalog(species, genes, headers, maps, called)

    def check_sequences(self, catalogs: Mapping[str, Catalog]) -> None:
        """Stop unless each FASTA file is of its species, and say how its ids match."""
        for name, sequences in self.sequences.items():
            places = place_checked(sequences.name_table, catalogs[name], catalogs.values())
            self.genes[name] = places
            left_out = {f"without a gene in the {name!r} atlas": np.sum(places < 0)}
            account.note(sequences.source, "sequences", len(places), left_out)

    def note_unused(self) -> None:
        """Name the tables that served no pair, once all pairs are resolved."""
        for links in self.all_files():
            if links not in self.used:
                size = len(links.rows) + sum(links.left_out.values())
                account.note(links.source, "rows", size, {"of no use to any pair of atlases": size})

    def unserved(self, pairs: Iterable[Pair]) -> list[Pair]:
        """The pairs that no table is given for."""
        return [pair for pair in pairs if not {EVERY_PAIR, frozenset(pair)} & set(self.files)]

    def check_served(self, pairs: Iterable[Pair]) -> None:
        """Stop unless each pair has a table, or both species' sequences."""
        for a, b in self.unserved(pairs):
            if missing := [name for name in (a, b) if name not in self.sequences]:
                raise InputError(
                    f"There is no homology for {a!r} and {b!r}. Give --sequences {missing[0]}=FASTA, "
                    f"or --homology {a}:{b}=PATH, or --homology {a}:{b}=same if they are one species."
                )

    def search(self, pairs: list[Pair], engine: str, cache: Cache, tables: Path | None) -> None:
        """Search these pairs, and export their hits if there is a folder for `tables`."""
        if tables is not None:
            check_outputs([tables / name for name in export.file_names(pairs)], [])
        sequences, evalue = dict(self.sequences), self.options.evalue
        for name in (name for name in self.genes if any(name in pair for pair in pairs)):
            sequences[name] = without_isoforms(sequences[name], self.genes[name])
        found = {
            (a, b): search_both_ways(sequences[a], sequences[b], engine, evalue, cache)
            for a, b in pairs
        }
        for pair, both in found.items():
            self.files[frozenset(pair)] = [hits.links() for hits in both]
        if tables is not None:
            export.write_tables(found, tables)

    def resolve(
        self, pair: tuple[Catalog, Catalog], catalogs: Mapping[str, Catalog]
    ) -> pd.DataFrame:
        """The homologs of two species, as rows `a` and `b` of their catalogs."""
        key = frozenset(catalog.species for catalog in pair)
        own, shared = self.files.get(key, []), self.files.get(EVERY_PAIR, [])
        if (key if key in self.files else EVERY_PAIR) in self.same:
            return _equal_names(pair)
        # A table for one atlas also serves another atlas of the same species.
        twins = {name for same in self.same if same & key for name in same}
        others = set() if own else set(catalogs) - key - twins
        pairs, used = assign.gene_pairs(own or shared, pair, catalogs, others)
        self.used.update(used)
        return pairs


def _equal_names(pair: tuple[Catalog, Catalog]) -> pd.DataFrame:
    # Loose rules look from one side, which must not depend on the species' order.
    turned = pair[0].columns["var_names"].all > pair[1].columns["var_names"].all
    first, second = pair[::-1] if turned else pair
    names = NameTable(first.species, first.genes, f"the {first.species!r} atlas")
    places = place_checked(names, second, [])
    ends = [np.flatnonzero(places >= 0), places[places >= 0]]
    return pd.DataFrame({"a": ends[turned], "b": ends[not turned], "bit_score": np.nan})
