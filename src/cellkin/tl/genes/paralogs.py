"""Genes whose expression follows a paralog more closely than their ortholog."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.compute.threads import use_threads
from cellkin.core.pair.correlation import correlate
from cellkin.core.stats.markers import MAX_Q
from cellkin.core.stats.p_values import false_discovery_rates, higher_correlation
from cellkin.errors import InputError
from cellkin.homology.sources import Fastas, GeneMaps, Homology
from cellkin.tl.comparison import Comparison, Joint, as_comparison
from cellkin.tl.genes.markers import type_sums
from cellkin.tl.genes.orthologs import among, find_orthologs, namesakes
from cellkin.tl.tables import explained, gene_columns, stack

_COLUMNS = (
    "species gene symbol other_species ortholog ortholog_symbol paralog paralog_symbol "
    "ortholog_correlation paralog_correlation difference score provisional p_value q_value"
)
MIN_DIFFERENCE = 0.3  # the SAMap paper's
MIN_DETECTED = 20  # cells: one neighbourhood, over which the correlations are averaged


def paralog_substitutions(
    joint: Joint,
    orthologs: Homology = None,
    *,
    min_difference: float = MIN_DIFFERENCE,
    sequences: Fastas | None = None,
    gene_map: GeneMaps | None = None,
) -> pd.DataFrame:
    """Find genes that correlate better with a paralog than with any of their orthologs.

    Parameters
    ----------
    joint
        As for `type_scores`.
    orthologs
        Any table that `ck.homology.read` takes. Where it names no ortholog, best hits stand in,
        and the rows are marked as provisional. Co-orthologs never count as paralogs.
    min_difference
        How much higher the paralog's correlation must be.
    sequences, gene_map
        As for `ck.homology.read`, to translate the table's ids.

    Returns
    -------
    A row for each gene and other species: `species`, `gene`, `other_species`, `ortholog` and
    `paralog`, each gene with its symbol; both correlations and their `difference`; `provisional`;
    `score`, by which rows are sorted: the difference, times the geometric mean of the weights
    of gene and paralog, so that genes which tell cells apart come first; and the difference's
    `p_value` and `q_value`, which is under 0.05. All three genes are detected in 20 cells or more.
    """
    if not 0 <= min_difference <= 2:
        raise InputError(f"min_difference must lie from 0 to 2, not {min_difference!r}.")
    table = tested_genes(as_comparison(joint), orthologs, sequences, gene_map)
    found = table[is_substitution(table, min_difference)]
    return explained(
        found.sort_values("score", ascending=False, kind="stable", ignore_index=True),
        "paralog substitutions",
        f"of {len(table)} genes that were detected well enough to judge, with an ortholog and a "
        "paralog, none follows the paralog significantly better",
    )


def is_substitution(table: pd.DataFrame, min_difference: float = MIN_DIFFERENCE) -> pd.Series:
    clear = table[["difference", "paralog_correlation"]].min(axis=1) >= min_difference
    return clear & (table["q_value"] < MAX_Q)


def tested_genes(
    comparison: Comparison, orthologs: Homology, sequences: Fastas | None, gene_map: GeneMaps | None
) -> pd.DataFrame:
    """Every gene that has an ortholog and a paralog which could be judged."""
    known, tables = find_orthologs(comparison, orthologs, sequences, gene_map), []
    if known in comparison.memory:
        return comparison.memory[known]
    for a, b in comparison.pairs():
        related = _with_correlations(comparison, a, b, known.between(a, b))
        others = comparison.homologs(a, b)
        others = others[~among(others, related)]
        if orthologs is None:
            others = others[~among(others, namesakes(comparison, a, b))]
        for species, other, turn in ((a, b, {}), (b, a, {"a": "b", "b": "a"})):
            tables.append(
                _substitutions(
                    comparison,
                    species,
                    other,
                    related.rename(columns=turn),
                    others.rename(columns=turn),
                )
            )
    return comparison.memory.setdefault(known, stack(tables, _COLUMNS))


def _with_correlations(comparison: Comparison, a: str, b: str, pairs: pd.DataFrame) -> pd.DataFrame:
    """Look the pairs' correlations up, and compute those of pairs that the gene graph lacks."""
    pairs = pairs.merge(comparison.homologs(a, b), how="left").sort_values(["a", "b"])
    lacking = pairs["correlation"].isna().to_numpy()
    if lacking.any():
        (first, rows), (second, columns) = (
            np.unique(pairs[end][lacking], return_inverse=True) for end in "ab"
        )
        wanted = csr_array((np.ones(len(rows), np.float32), (rows, columns)))
        genes = comparison.gene_values(a, first), comparison.gene_values(b, second)
        within = _averaging(comparison, a), _averaging(comparison, b)
        with use_threads(None):
            found = correlate(
                wanted, genes, within, (comparison.edges(a, b), comparison.edges(b, a))
            )
        pairs.loc[lacking, "correlation"] = found.astype(np.float32)
    return pairs


def _averaging(comparison: Comparison, species: str) -> csr_array:
    others = comparison.edges(species, species, keys.WITHIN)
    return matrices.normalize_rows(csr_array(others + eye_array(others.shape[0], dtype=np.float32)))


def _substitutions(
    comparison: Comparison, a: str, b: str, orthologs: pd.DataFrame, paralogs: pd.DataFrame
) -> pd.DataFrame:
    detected = {
        end: type_sums(comparison, name).n_expressing >= MIN_DETECTED
        for end, name in (("a", a), ("b", b))
    }
    # A gene that is hardly detected correlates with nothing, whatever it does.
    ortholog, paralog = (
        edges[detected["a"][edges["a"]] & detected["b"][edges["b"]]]
        .sort_values("correlation", kind="stable")
        .drop_duplicates("a", keep="last")
        for edges in (orthologs, paralogs)
    )
    both = ortholog.merge(paralog, on="a", suffixes=("_ortholog", "_paralog"))
    genes = {
        name: both[column].to_numpy()
        for name, column in (("gene", "a"), ("ortholog", "b_ortholog"), ("paralog", "b_paralog"))
    }
    weights = comparison.joint.var[keys.WEIGHT].to_numpy()
    difference = both["correlation_paralog"] - both["correlation_ortholog"]
    # Cells of a cluster are averaged over the same neighbours, so a cluster is one observation.
    n_clusters = sum(len(comparison.clusters(name).names) for name in (a, b)) / 2
    p_values = higher_correlation(
        both["correlation_paralog"].to_numpy(float),
        both["correlation_ortholog"].to_numpy(float),
        n_clusters,
    )
    columns = {
        "p_value": p_values,
        "q_value": false_discovery_rates(p_values),
        "provisional": both["provisional"],
        "species": a,
        "other_species": b,
        **gene_columns(comparison, a, genes["gene"], ("gene", "symbol")),
        **gene_columns(comparison, b, genes["ortholog"], ("ortholog", "ortholog_symbol")),
        **gene_columns(comparison, b, genes["paralog"], ("paralog", "paralog_symbol")),
        "ortholog_correlation": both["correlation_ortholog"],
        "paralog_correlation": both["correlation_paralog"],
        "difference": difference,
        "score": difference
        * np.sqrt(
            weights[comparison.genes(a)[genes["gene"]]]
            * weights[comparison.genes(b)[genes["paralog"]]]
        ),
    }
    return pd.DataFrame(columns)
