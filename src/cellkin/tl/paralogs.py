"""Genes whose expression follows a paralog more closely than their ortholog."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from cellkin import keys
from cellkin.core import matrices
from cellkin.core.correlation import correlate
from cellkin.core.threads import use_threads
from cellkin.errors import InputError
from cellkin.homology.files import ReadOptions
from cellkin.homology.links import TYPE
from cellkin.homology.sources import Evidence, Fastas, GeneMaps, Homology
from cellkin.tl.mapping import Joint, Mapping, as_mapping
from cellkin.tl.tables import gene_columns, stack

_COLUMNS = (
    "species gene symbol other_species ortholog ortholog_symbol paralog paralog_symbol "
    "ortholog_correlation paralog_correlation difference score provisional"
)


def paralog_substitutions(
    joint: Joint,
    orthologs: Homology = None,
    *,
    min_difference: float = 0.3,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Find genes that correlate better with a paralog than with any of their orthologs.

    Parameters
    ----------
    joint
        As for `type_scores`.
    orthologs
        Any table that `ck.homology.read` takes. By default, reciprocal best hits stand in, and
        the rows are marked as provisional. Co-orthologs never count as paralogs.
    min_difference
        How much higher the paralog's correlation must be.
    sequences, gene_map
        As for `ck.homology.read`, to translate the table's ids.

    Returns
    -------
    A row for each gene and other species: `species`, `gene`, `other_species`, `ortholog` and
    `paralog`, each gene with its symbol; both correlations and their `difference`; `provisional`;
    and `score`, by which rows are sorted: the difference, times the geometric mean of the weights
    of gene and paralog, so that genes which tell cells apart come first.
    """
    if not 0 <= min_difference <= 2:
        raise InputError(f"min_difference must lie from 0 to 2, not {min_difference!r}.")
    mapping, tables = as_mapping(joint), []
    evidence = Evidence.read(mapping.species, ReadOptions(), orthologs, sequences, gene_map)
    catalogs = {} if orthologs is None else mapping.catalogs(evidence)
    for a, b in mapping.pairs():
        edges = mapping.homologs(a, b)
        best = {
            end: edges["bit_score"] >= edges.groupby(end)["bit_score"].transform("max")
            for end in "ab"
        }
        if orthologs is None:
            known = edges[best["a"] & best["b"]]
        else:
            known = _with_correlations(
                mapping, a, b, evidence.settle((catalogs[a], catalogs[b]), catalogs)
            )
        # A gene without an ortholog of its own is a co-ortholog of its closest homolog.
        co_ortholog = (best["a"] & ~edges["a"].isin(known["a"])) | (
            best["b"] & ~edges["b"].isin(known["b"])
        )
        related = pd.concat([known, edges[co_ortholog]])
        others = edges[~edges.set_index(["a", "b"]).index.isin(related.set_index(["a", "b"]).index)]
        for end, species, other, turn in (("a", a, b, {}), ("b", b, a, {"a": "b", "b": "a"})):
            own = related[related[end].isin(known[end])].rename(columns=turn)
            tables.append(_substitutions(mapping, species, other, own, others.rename(columns=turn)))
    table = stack([one.assign(provisional=orthologs is None) for one in tables], _COLUMNS)
    found = (table["difference"] >= min_difference) & (
        table["paralog_correlation"] >= min_difference
    )
    return table[found].sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _with_correlations(mapping: Mapping, a: str, b: str, pairs: pd.DataFrame) -> pd.DataFrame:
    """Look the pairs' correlations up, and compute those of pairs that the gene graph lacks."""
    if TYPE in pairs:
        pairs = pairs[~pairs[TYPE].astype(str).str.contains("paralog", case=False)]
    pairs = pairs[["a", "b"]].merge(mapping.homologs(a, b), how="left").sort_values(["a", "b"])
    lacking = pairs["correlation"].isna().to_numpy()
    if lacking.any():
        (first, rows), (second, columns) = (
            np.unique(pairs[end][lacking], return_inverse=True) for end in "ab"
        )
        wanted = csr_array((np.ones(len(rows), np.float32), (rows, columns)))
        genes = mapping.gene_values(a, first), mapping.gene_values(b, second)
        within = _averaging(mapping, a), _averaging(mapping, b)
        with use_threads(None):
            found = correlate(wanted, genes, within, (mapping.edges(a, b), mapping.edges(b, a)))
        pairs.loc[lacking, "correlation"] = found.astype(np.float32)
    return pairs


def _averaging(mapping: Mapping, species: str) -> csr_array:
    others = mapping.edges(species, species, keys.WITHIN)
    return matrices.normalize_rows(csr_array(others + eye_array(others.shape[0], dtype=np.float32)))


def _substitutions(
    mapping: Mapping, a: str, b: str, orthologs: pd.DataFrame, paralogs: pd.DataFrame
) -> pd.DataFrame:
    ortholog, paralog = (
        edges.sort_values("correlation", kind="stable").drop_duplicates("a", keep="last")
        for edges in (orthologs, paralogs)
    )
    both = ortholog.merge(paralog, on="a", suffixes=("_ortholog", "_paralog"))
    genes = {
        name: both[column].to_numpy()
        for name, column in (("gene", "a"), ("ortholog", "b_ortholog"), ("paralog", "b_paralog"))
    }
    weights = mapping.joint.var[keys.WEIGHT].to_numpy()
    difference = both["correlation_paralog"] - both["correlation_ortholog"]
    columns = {
        "species": a,
        "other_species": b,
        **gene_columns(mapping, a, genes["gene"], ("gene", "symbol")),
        **gene_columns(mapping, b, genes["ortholog"], ("ortholog", "ortholog_symbol")),
        **gene_columns(mapping, b, genes["paralog"], ("paralog", "paralog_symbol")),
        "ortholog_correlation": both["correlation_ortholog"],
        "paralog_correlation": both["correlation_paralog"],
        "difference": difference,
        "score": difference
        * np.sqrt(
            weights[mapping.genes(a)[genes["gene"]]] * weights[mapping.genes(b)[genes["paralog"]]]
        ),
    }
    return pd.DataFrame(columns)
