"""Homology as any file states it: rows, each of which links the genes that it names."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cellkin.core.compute.matrices import graph_of
from cellkin.core.pair import gene_graph
from cellkin.errors import InputError
from cellkin.homology.ids.spelling import Names

COLUMNS = ["species_a", "gene_a", "species_b", "gene_b", "bit_score"]
TYPE = "homology_type"
MAX_PAIRS = 50_000_000


@dataclass(frozen=True, eq=False)
class NameTable:
    """Genes or sequences as a file names them: a row each, and a column for each kind of name."""

    label: str  # the file's own word for their species, if it has one
    names: pd.DataFrame
    source: str

    @cached_property
    def fields(self) -> dict[str, Names]:
        return {str(field): Names(column) for field, column in self.names.items()}


@dataclass(frozen=True, eq=False)
class Column:
    """The genes in one column of a file. Mention `n` names gene `entries[n]` in row `rows[n]`."""

    title: str
    table: NameTable
    rows: np.ndarray
    entries: np.ndarray

    @cached_property
    def is_prose(self) -> bool:
        """Descriptions may start with a gene's name, but so may those of other genes."""
        return bool(self.table.names.iloc[:2000, 0].str.contains(" ").mean() > 0.5)

    @property
    def name(self) -> str:
        """What the file calls these genes' species, as far as it says."""
        return self.table.label or self.title


@dataclass(frozen=True, eq=False)
class Links:
    """One file, before its names are matched to any atlas."""

    source: str
    columns: list[Column]
    rows: pd.DataFrame  # `bit_score`, and perhaps `homology_type`
    directed: bool = False  # hits of a search from the first column to the second
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are not among `rows`
    cells: pd.DataFrame | None = None  # kept where only atlases can tell what each column is

    def cross(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of every two mentions, one of each list of rows, that share a row."""
        size = len(self.rows)
        n_pairs = np.bincount(first, minlength=size) @ np.bincount(second, minlength=size)
        if n_pairs > MAX_PAIRS:
            raise InputError(
                f"The groups of {self.source} make {n_pairs:,} gene pairs, and the limit is "
                f"{MAX_PAIRS:,}. Use narrower groups."
            )
        ours, theirs = (graph_of(rows[:, None], 1.0, size) for rows in (first, second))
        return (ours @ theirs.T).tocoo().coords


def hit_links(source: str, ends: list[tuple[NameTable, np.ndarray]], bits: np.ndarray) -> Links:
    """Hits, from the names and the entries of their queries, and then of their subjects."""
    rows = np.arange(len(bits), dtype=np.int32)
    columns = [
        Column(title, table, rows, entries)
        for title, (table, entries) in zip(("queries", "subjects"), ends, strict=True)
    ]
    return Links(source, columns, pd.DataFrame({"bit_score": bits}), directed=True)


def best_per_pair(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the best-scoring row for each `a` and `b`, sorted by them."""
    return pairs.iloc[gene_graph.best_hits(_ends(pairs), pairs["bit_score"].to_numpy())]


def _ends(pairs: pd.DataFrame) -> gene_graph.Ends:
    return pairs["a"].to_numpy(), pairs["b"].to_numpy()


def union(parts: list[tuple[int, pd.DataFrame]], what: str) -> tuple[pd.DataFrame, int | None]:
    """All distinct pairs, of parts whose search ran forward (1) or back (-1), or that had none (0).

    Where both searches ran, only hits of both count, at their mean score. The number of other hits
    is returned too, or None if only one ran.
    """
    by_way = {
        way: best_per_pair(pd.concat([pairs for own, pairs in parts if own == way]))
        for way in sorted({way for way, _ in parts})
    }
    one_way = None if (1 in by_way) != (-1 in by_way) else 0
    if 1 in by_way and -1 in by_way:
        forward, back = by_way[1], by_way.pop(-1)
        here, there = gene_graph.reciprocal_hits(_ends(forward), _ends(back))
        if not len(here):
            raise InputError(
                f"No gene pair of {what} was found in both directions, so that filter leaves no "
                "edge. Check that the two tables are of the same sequences, or give only one."
            )
        scores = forward["bit_score"].to_numpy()[here] + back["bit_score"].to_numpy()[there]
        by_way[1] = forward.iloc[here].assign(bit_score=scores / 2)
        one_way = len(forward) + len(back) - 2 * len(here)
    kinds = list(by_way.values())
    return (kinds[0] if len(kinds) == 1 else best_per_pair(pd.concat(kinds))), one_way
