"""Homology as a file states it, before its names are matched to any atlas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cellkin.core.pair import gene_graph
from cellkin.errors import InputError
from cellkin.homology.ids.spelling import Names

COLUMNS = ["species_a", "gene_a", "species_b", "gene_b", "bit_score"]
TYPE = "homology_type"
TRANSLATED = " → "  # joins a field to the name of its translation


@dataclass(frozen=True, eq=False)
class NameTable:
    """One species' entries in a file: a row each, and a column for each kind of name."""

    label: str  # the file's own word for the species, if it has one
    names: pd.DataFrame
    source: str

    @cached_property
    def fields(self) -> dict[str, Names]:
        return {str(field): Names(column) for field, column in self.names.items()}

    def only(self, field: str) -> "NameTable":
        return NameTable(self.label, self.names[[field]], self.source)


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of entries. In a plain table both sides are one object, and columns tell them apart."""

    a: NameTable
    b: NameTable
    rows: pd.DataFrame | Callable[[], pd.DataFrame]
    directed: bool = False  # hits of a search from `a` to `b`

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Rows of `a`, rows of `b`, `bit_score`, and perhaps `homology_type`."""
        return self.rows() if callable(self.rows) else self.rows


def best_per_pair(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the best-scoring row for each `a` and `b`, sorted by them."""
    return pairs.iloc[gene_graph.best_hits(_ends(pairs), pairs["bit_score"].to_numpy())]


def _ends(pairs: pd.DataFrame) -> gene_graph.Ends:
    return pairs["a"].to_numpy(), pairs["b"].to_numpy()


def reciprocal(forward: pd.DataFrame, back: pd.DataFrame) -> pd.DataFrame:
    """The pairs that both searches found, with the mean of their two best scores."""
    forward, back = best_per_pair(forward), best_per_pair(back)
    here, there = gene_graph.reciprocal_hits(_ends(forward), _ends(back))
    scores = forward["bit_score"].to_numpy()[here] + back["bit_score"].to_numpy()[there]
    return forward.iloc[here].assign(bit_score=scores / 2)


def combine(
    oriented: list[tuple[Links, bool, pd.DataFrame]], what: str
) -> tuple[pd.DataFrame, bool]:
    """Merge the pairs of some files, each flagged if it was turned round. Say if they were one-way."""
    forward = [pairs for links, turned, pairs in oriented if links.directed and not turned]
    back = [pairs for links, turned, pairs in oriented if links.directed and turned]
    if not (forward and back):
        return best_per_pair(pd.concat([pairs for *_, pairs in oriented])), bool(forward or back)
    both = reciprocal(pd.concat(forward), pd.concat(back))
    if both.empty:
        raise InputError(
            f"No gene pair of {what} was found in both directions, so that filter leaves no edge. "
            "Check that the two tables are of the same sequences, or give only one."
        )
    return both, False
