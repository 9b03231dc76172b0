"""How strongly each type maps to each type of another species, and the verdict for each."""

import numpy as np
import pandas as pd

from cellkin.core.selection import false_discovery_rates
from cellkin.io.result import Result
from cellkin.tl.mapping import Labels, Mapping, Types
from cellkin.tl.significance import MAX_Q, has_null, likeness

MIN_TESTED_SCORE = 0.01
MIN_MATCH_SCORE = 0.2
ONE, SEVERAL, NONE = "one match", "several", "no counterpart"


def type_scores(joint: Result, labels: Labels = None) -> pd.DataFrame:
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
    weight from a cell of A into B over k; `score_ba`; `score`, the larger; and `z_score`,
    `p_value` and `q_value` against shuffled homology, which are NaN after `graph_only`.
    """
    return score_table(Mapping(joint, labels))


def score_table(mapping: Mapping) -> pd.DataFrame:
    tables = [pair_scores(mapping, mapping.types[a], mapping.types[b]) for a, b in mapping.pairs()]
    return pd.concat(tables, ignore_index=True)


def pair_scores(mapping: Mapping, a: Types, b: Types) -> pd.DataFrame:
    """The table for two species, with the second's types changing fastest."""
    forward, back = (
        _directed_scores(mapping, a, b).ravel(),
        _directed_scores(mapping, b, a).T.ravel(),
    )
    table = pd.DataFrame(
        {
            "species_a": a.species,
            "type_a": np.repeat(a.names, len(b.names)),
            "species_b": b.species,
            "type_b": np.tile(b.names, len(a.names)),
            "score": np.maximum(forward, back),
            "score_ab": forward,
            "score_ba": back,
        }
    )
    if not has_null(mapping):
        return table.assign(z_score=np.nan, p_value=np.nan, q_value=np.nan)
    alike = likeness(mapping, a, b)
    # Related types are alike too. Where next to no edge joins them, there is no score to support.
    p_values = np.where(table["score"] >= MIN_TESTED_SCORE, alike.p_values.ravel(), 1)
    return table.assign(
        z_score=alike.z_scores.ravel(), p_value=p_values, q_value=false_discovery_rates(p_values)
    )


def _directed_scores(mapping: Mapping, source: Types, target: Types) -> np.ndarray:
    votes = mapping.edges(source.species, target.species) @ target.membership
    return (source.averaging @ votes).toarray().astype(float) / mapping.k


def is_match(scores: pd.DataFrame) -> pd.Series:
    """Which pairs of types match. Without a null, the score alone decides."""
    return (scores["score"] >= MIN_MATCH_SCORE) & ~(scores["q_value"] >= MAX_Q)


def both_ways(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of pairs with each row also turned round."""
    other_end = {"a": "b", "b": "a", "ab": "ba", "ba": "ab"}
    parts = (name.rpartition("_") for name in scores)
    turned = {
        start + mark + end: start + mark + other_end.get(end, end) for start, mark, end in parts
    }
    return pd.concat([scores, scores.rename(columns=turned)], ignore_index=True)


def matches(joint: Result, labels: Labels = None) -> pd.DataFrame:
    """Give a verdict for every type against every other species.

    Two types match when their score is at least 0.2 and its q-value is under 0.01.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type and other species: `species`, `type`, `other_species`, `n_cells`;
    `verdict`, which is `"one match"`, `"several"` or `"no counterpart"`; `n_matches`; `best_match`
    with its `score` and `q_value`; `runner_up` and `runner_up_score`. For a type without a
    counterpart, `best_match` is only the nearest type.
    """
    mapping = Mapping(joint, labels)
    return match_table(mapping, score_table(mapping))


def match_table(mapping: Mapping, scores: pd.DataFrame) -> pd.DataFrame:
    ranked = both_ways(scores.assign(match=is_match(scores)))
    ranked = ranked.assign(both=ranked["score_ab"] + ranked["score_ba"])
    groups = ranked.sort_values(["match", "both"], ascending=False, kind="stable").groupby(
        ["species_a", "type_a", "species_b"]
    )
    ends = list(groups.keys)
    best, second = (groups.nth(place).set_index(ends) for place in (0, 1))
    n_matches = groups["match"].sum()
    table = pd.DataFrame(
        {
            "verdict": n_matches.clip(upper=2).map({0: NONE, 1: ONE, 2: SEVERAL}),
            "best_match": best["type_b"].where(best["score"] > 0),
            "score": best["score"],
            "runner_up": second["type_b"].where(second["score"] > 0),
            "runner_up_score": second["score"],
            "q_value": best["q_value"],
            "n_matches": n_matches,
        }
    )
    rows = [
        (source, name, target, size)
        for source, target in mapping.directions()
        for name, size in zip(mapping.types[source].names, mapping.types[source].sizes, strict=True)
    ]
    listed = pd.DataFrame(rows, columns=["species", "type", "other_species", "n_cells"])
    return listed.join(table, on=["species", "type", "other_species"])
