"""The hits between two species' sequences, from any engine, or from the cache."""

from dataclasses import dataclass

import pandas as pd

from cellkin.errors import InputError
from cellkin.homology.formats.fasta import Sequences
from cellkin.homology.formats.links import Links, hit_links
from cellkin.homology.search import engines
from cellkin.io.store.cache import Cache, content_key
from cellkin.progress import log, stage

KIND = "search"
COLUMNS = ("a", "b", "bit_score", "evalue")


@dataclass(frozen=True)
class Hits:
    """One direction of a search. In `table`, `a` is a record of the queries and `b` of the subjects."""

    queries: Sequences
    subjects: Sequences
    table: pd.DataFrame

    def links(self) -> Links:
        ends = [
            (self.queries.name_table, self.table["a"].to_numpy()),
            (self.subjects.name_table, self.table["b"].to_numpy()),
        ]
        source = f"The search of {self.queries.source} against {self.subjects.source}"
        return hit_links(source, ends, self.table["bit_score"].to_numpy())


def search_both_ways(
    a: Sequences, b: Sequences, engine: str, evalue: float, cache: Cache
) -> list[Hits]:
    """The hits from `a` to `b`, and back."""
    if a.checksum > b.checksum:  # so that the species' order changes neither the hits nor the key
        return search_both_ways(b, a, engine, evalue, cache)[::-1]
    key = content_key(a.checksum, b.checksum, engine, engines.version(engine), evalue)
    if entry := cache.load(KIND, key):
        log.info("%s and %s: reusing an earlier search", a.species, b.species)
    else:
        with stage(f"Searching {a.species} against {b.species}"):
            tables = _search(a, b, engine, evalue)
        if any(table.empty for table in tables):
            raise InputError(
                f"{a.source} and {b.source} have no hit with an E-value under {evalue:g}."
            )
        entry = {f"{name}{way}": tables[way][name].to_numpy() for name in COLUMNS for way in (0, 1)}
        cache.save(KIND, key, entry)
    forward, back = (
        pd.DataFrame({name: entry[f"{name}{way}"] for name in COLUMNS}) for way in (0, 1)
    )
    return [Hits(a, b, forward), Hits(b, a, back)]


def _search(
    a: Sequences, b: Sequences, engine: str, evalue: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if engine != engines.BUILTIN:
        forward = engines.search_one_way(engine, a, b, evalue)
        return forward, engines.search_one_way(engine, b, a, evalue)
    from cellkin.homology.search.builtin import search_pair

    return search_pair(a, b, evalue)
