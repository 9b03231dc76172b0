"""How strongly each type maps to each type of another species."""

import numpy as np
import pandas as pd

from cellkin.core.stats.p_values import false_discovery_rates
from cellkin.tl.comparison import Comparison, Joint, Labels, Types, as_comparison, remembered
from cellkin.tl.types.evidence import compare
from cellkin.tl.types.significance import has_null, null_scores

MATCH = ["species_a", "type_a", "species_b", "type_b"]
MIN_TESTED_SCORE = 0.01  # under it, next to no edge joins two types
NO_MATCH = "no two types match"


def type_scores(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Score every pair of types from two species.

    Parameters
    ----------
    joint
        What `align` returned, or the path of a saved result.
    labels
        A column of `obs`, or one for each species. By default, the labels that `align` was given,
        or else the clusters.

    Returns
    -------
    A row for each pair: `species_a`, `type_a`, `species_b`, `type_b`; `score_ab`, the mean edge
    weight from a cell of A into B over k; `score_ba`; `score`, the larger; `z_score`,
    `p_value` and `q_value` against shuffled homology, which are NaN after `graph_only`; the
    `probability` that the two are counterparts, and `match`, which needs a probability of 0.6.
    """
    return score_table(as_comparison(joint, labels))


@remembered
def score_table(comparison: Comparison) -> pd.DataFrame:
    tables = [
        pair_scores(comparison, comparison.types[a], comparison.types[b])
        for a, b in comparison.pairs()
    ]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def pair_scores(comparison: Comparison, a: Types, b: Types) -> pd.DataFrame:
    """The table for two species, with the second's types changing fastest."""
    found = compare(comparison, a, b)
    forward, back = (own.ravel() for own in found.scores)
    score = np.maximum(forward, back)
    z_scores = p_values = q_values = np.full(len(score), np.nan)
    if has_null(comparison):
        alike = null_scores(comparison, a, b)
        # Related types are alike too. Where next to no edge joins them, no score needs support.
        tested = score >= MIN_TESTED_SCORE
        z_scores, p_values = alike.z_scores.ravel(), np.where(tested, alike.p_values.ravel(), 1)
        q_values = np.ones(len(score))
        q_values[tested] = false_discovery_rates(p_values[tested], len(score))
    pairs = pd.MultiIndex.from_product([[a.species], a.names, [b.species], b.names])
    return pairs.to_frame(index=False, name=MATCH).assign(
        score=score,
        score_ab=forward,
        score_ba=back,
        z_score=z_scores,
        p_value=p_values,
        q_value=q_values,
        match=found.match.ravel(),
        probability=found.probability.ravel(),
    )


def both_ways(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of pairs with each row also turned round."""
    other_end = {"a": "b", "b": "a", "ab": "ba", "ba": "ab"}
    parts = (name.rpartition("_") for name in scores)
    turned = {
        start + mark + end: start + mark + other_end.get(end, end) for start, mark, end in parts
    }
    return pd.concat([scores, scores.rename(columns=turned)], ignore_index=True)


@remembered
def matched_pairs(comparison: Comparison) -> pd.DataFrame:
    scores = score_table(comparison)
    return scores[scores["match"]]


def why_no_genes(comparison: Comparison, otherwise: str) -> str:
    """Why a table of the matches' genes would be empty."""
    return NO_MATCH if matched_pairs(comparison).empty else otherwise


def match_matrix(comparison: Comparison, a: str, b: str) -> np.ndarray:
    """Which types of two species match."""
    return compare(comparison, comparison.types[a], comparison.types[b]).match


@remembered
def score_matrix(comparison: Comparison, a: str, b: str) -> np.ndarray:
    """The scores of two species, as types by types."""
    return np.maximum(*compare(comparison, comparison.types[a], comparison.types[b]).scores)
