"""Which homologs count as orthologs: those of the user's table, or else reciprocal best hits."""

import pandas as pd

from cellkin import keys
from cellkin.homology.formats.hits import ReadOptions
from cellkin.homology.formats.links import TYPE
from cellkin.homology.sources import Fastas, GeneMaps, Homology, HomologyInputs
from cellkin.tl.comparison import Comparison, remembered

CO_ORTHOLOG_SHARE = 0.5  # of the partner's best bit score; a weaker hit shares only a domain


def find_orthologs(
    comparison: Comparison, given: Homology, sequences: Fastas | None, gene_map: GeneMaps | None
) -> Orthologs:
    """Read the user's table once, for all the analyses of a result that are given it."""
    asked = given, sequences, gene_map
    last = comparison.memory.get(Orthologs)
    if last is None or any(new is not old for new, old in zip(asked, last[0], strict=True)):
        comparison.memory[Orthologs] = last = asked, Orthologs(comparison, *asked)
    return last[1]


class Orthologs:
    """The orthologs of each aligned pair of species, as places `a` and `b` among their genes."""

    def __init__(
        self,
        comparison: Comparison,
        given: Homology,
        sequences: Fastas | None,
        gene_map: GeneMaps | None,
    ) -> None:
        self.comparison, self.listed = comparison, {}
        homologs = HomologyInputs.read(
            comparison.species, ReadOptions(), given, sequences, gene_map
        )
        catalogs = {} if given is None else comparison.catalogs(homologs)
        for a, b in comparison.pairs() if catalogs else ():
            pairs = homologs.resolve((catalogs[a], catalogs[b]), catalogs)
            if TYPE in pairs:
                pairs = pairs[~pairs[TYPE].astype(str).str.contains("paralog", case=False)]
            self.listed[a, b] = pairs[["a", "b"]]
            self.listed[b, a] = pairs[["b", "a"]].set_axis(["a", "b"], axis=1)
        self.found = {pair: self._find(*pair) for pair in comparison.directions()}

    def between(self, a: str, b: str) -> pd.DataFrame:
        """`a`, `b`, and whether the pair is `provisional`, which it is unless the user listed it."""
        return self.found[a, b]

    def _find(self, a: str, b: str) -> pd.DataFrame:
        edges = self.comparison.homologs(a, b)
        share = {
            e: edges["bit_score"] / edges.groupby(e)["bit_score"].transform("max") for e in "ab"
        }
        known = self.listed.get((a, b), edges[(share["a"] == 1) & (share["b"] == 1)])
        # A gene without an ortholog of its own is a co-ortholog of its closest homolog.
        first, second = (
            (share[own] == 1) & ~edges[own].isin(known[own]) & (share[other] >= CO_ORTHOLOG_SHARE)
            for own, other in ("ab", "ba")
        )
        parts = [
            known.assign(provisional=not self.listed),
            edges[first | second].assign(provisional=True),
        ]
        return pd.concat(parts, ignore_index=True)[["a", "b", "provisional"]]


def among(edges: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
    """Which edges join the same two genes as one of the pairs."""

    def numbers(table: pd.DataFrame) -> pd.Series:
        return table["a"].astype("int64") * 2**32 + table["b"].astype("int64")

    return numbers(edges).isin(numbers(pairs))


@remembered
def namesakes(comparison: Comparison, a: str, b: str) -> pd.DataFrame:
    """Genes of one name, whatever its case. A proteome may lack a gene that both atlases have."""
    first, second = (
        pd.Series(comparison.gene_names[keys.SYMBOL][comparison.genes(name)])
        .str.upper()
        .rename("name")
        .rename_axis(end)
        .reset_index()
        for name, end in ((a, "a"), (b, "b"))
    )
    return first.drop_duplicates("name").merge(second.drop_duplicates("name"))[["a", "b"]]
