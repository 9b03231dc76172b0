"""How strongly each type maps to each type of another species, and the verdict for each."""

import numpy as np
import pandas as pd

from cellkin.core.p_values import false_discovery_rates
from cellkin.errors import InputError
from cellkin.tl.mapping import Joint, Labels, Mapping, Types, as_mapping, remembered
from cellkin.tl.significance import MAX_Q, has_null, likeness

MAX_TYPE_PAIRS = 30_000_000
MIN_TESTED_SCORE = 0.01
MIN_MATCH_SCORE, SHARE_OF_GOOD_SCORE = 0.1, 1 / 3
MIN_SHARE_OF_BEST = 1 / 3
ONE, SEVERAL, NONE = "one match", "several", "no counterpart"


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
    `p_value` and `q_value` against shuffled homology, which are NaN after `graph_only`; and
    `match`. Two types match when their q-value is under 0.01, and their score is at least 0.1 and
    at least a third of the upper quartile of the types' best scores.
    """
    return score_table(as_mapping(joint, labels))


@remembered
def score_table(mapping: Mapping) -> pd.DataFrame:
    tables = [pair_scores(mapping, mapping.types[a], mapping.types[b]) for a, b in mapping.pairs()]
    return pd.concat(tables, ignore_index=True)


def pair_scores(mapping: Mapping, a: Types, b: Types) -> pd.DataFrame:
    """The table for two species, with the second's types changing fastest."""
    if len(a.names) * len(b.names) > MAX_TYPE_PAIRS:
        raise InputError(
            f"{len(a.names):,} and {len(b.names):,} types make too many pairs; the limit is "
            f"{MAX_TYPE_PAIRS:,}. Use coarser labels for one species."
        )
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
    table[["z_score", "p_value", "q_value"]] = np.nan
    if has_null(mapping):
        alike = likeness(mapping, a, b)
        # Related types are alike too. Where next to no edge joins them, no score needs support.
        p_values = np.where(table["score"] >= MIN_TESTED_SCORE, alike.p_values.ravel(), 1)
        table["z_score"], table["p_value"] = alike.z_scores.ravel(), p_values
        table["q_value"] = false_discovery_rates(p_values)
    # Finer labels and more distant species lower every score, so the bar follows the good ones.
    best = [table.groupby(end)["score"].max() for end in ("type_a", "type_b")]
    bar = max(MIN_MATCH_SCORE, SHARE_OF_GOOD_SCORE * np.quantile(np.concatenate(best), 0.75))
    return table.assign(match=(table["score"] >= bar) & ~(table["q_value"] >= MAX_Q))


def _directed_scores(mapping: Mapping, source: Types, target: Types) -> np.ndarray:
    votes = mapping.edges(source.species, target.species) @ target.membership
    return (source.averaging @ votes).toarray().astype(float) / mapping.k


def both_ways(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of pairs with each row also turned round."""
    other_end = {"a": "b", "b": "a", "ab": "ba", "ba": "ab"}
    parts = (name.rpartition("_") for name in scores)
    turned = {
        start + mark + end: start + mark + other_end.get(end, end) for start, mark, end in parts
    }
    return pd.concat([scores, scores.rename(columns=turned)], ignore_index=True)


def matched_pairs(mapping: Mapping) -> pd.DataFrame:
    scores = score_table(mapping)
    return scores[scores["match"]]


def score_matrix(mapping: Mapping, a: str, b: str) -> np.ndarray:
    """The scores of two species, as types by types."""
    if (a, b) not in mapping.pairs():
        return score_matrix(mapping, b, a).T
    scores = score_table(mapping)
    own = scores["score"][(scores["species_a"] == a) & (scores["species_b"] == b)]
    return own.to_numpy().reshape(len(mapping.types[a].names), -1)


def verdicts(mapping: Mapping) -> pd.DataFrame:
    """A row for each type and other species. `matches` describes the columns."""
    scores = score_table(mapping)
    ranked = both_ways(scores)
    # A few stray cells that map to a large type give it no second counterpart.
    outward = ranked["score_ab"] * ranked["match"]
    most = outward.groupby([ranked[end] for end in ("species_a", "type_a", "species_b")]).transform(
        "max"
    )
    ranked["match"] &= outward >= MIN_SHARE_OF_BEST * most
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
