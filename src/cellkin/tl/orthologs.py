"""Which homologs count as orthologs: those of the user's table, or else reciprocal best hits."""

import pandas as pd

from cellkin import keys
from cellkin.homology.files import ReadOptions
from cellkin.homology.links import TYPE
from cellkin.homology.sources import Evidence, Fastas, GeneMaps, Homology
from cellkin.tl.mapping import Mapping, remembered

CO_ORTHOLOG_SHARE = 0.5  # of the partner's best bit score; a weaker hit shares only a domain


def find_orthologs(
    mapping: Mapping, given: Homology, sequences: Fastas | None, gene_map: GeneMaps | None
) -> "Orthologs":
    """Read the user's table once, for all the analyses of a result that are given it."""
    asked = given, sequences, gene_map
    last = mapping.memory.get(Orthologs)
    if last is None or any(new is not old for new, old in zip(asked, last[0], strict=True)):
        mapping.memory[Orthologs] = last = asked, Orthologs(mapping, *asked)
    return last[1]


class Orthologs:
    """The orthologs of each aligned pair of species, as places `a` and `b` among their genes."""

    def __init__(
        self, mapping: Mapping, given: Homology, sequences: Fastas | None, gene_map: GeneMaps | None
    ) -> None:
        self.mapping, self.listed = mapping, {}
        evidence = Evidence.read(mapping.species, ReadOptions(), given, sequences, gene_map)
        catalogs = {} if given is None else mapping.catalogs(evidence)
        for a, b in mapping.pairs() if catalogs else ():
            pairs = evidence.settle((catalogs[a], catalogs[b]), catalogs)
            if TYPE in pairs:
                pairs = pairs[~pairs[TYPE].astype(str).str.contains("paralog", case=False)]
            self.listed[a, b] = pairs[["a", "b"]]
            self.listed[b, a] = pairs[["b", "a"]].set_axis(["a", "b"], axis=1)
        self.found = {pair: self._find(*pair) for pair in mapping.directions()}

    def between(self, a: str, b: str) -> pd.DataFrame:
        """`a`, `b`, and whether the pair is `provisional`, which it is unless the user listed it."""
        return self.found[a, b]

    def _find(self, a: str, b: str) -> pd.DataFrame:
        edges = self.mapping.homologs(a, b)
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
def namesakes(mapping: Mapping, a: str, b: str) -> pd.DataFrame:
    """Genes of one name, whatever its case. A proteome may lack a gene that both atlases have."""
    first, second = (
        pd.Series(mapping.gene_names[keys.SYMBOL][mapping.genes(name)])
        .str.upper()
        .rename("name")
        .rename_axis(end)
        .reset_index()
        for name, end in ((a, "a"), (b, "b"))
    )
    return first.drop_duplicates("name").merge(second.drop_duplicates("name"))[["a", "b"]]
