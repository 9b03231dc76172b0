"""The verdict for every type, with its probability, its reason and the gene pairs behind it."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin.core.stats import probability
from cellkin.tl.comparison import Comparison, Joint, Labels, as_comparison
from cellkin.tl.genes.pairs import all_gene_pairs
from cellkin.tl.types.evidence import MIN_CELLS_TO_JUDGE, MIN_PROBABILITY, MIN_Z, Pairs, compare
from cellkin.tl.types.scores import MATCH, both_ways, score_table

ONE, SEVERAL, NONE, UNCERTAIN = "one match", "several", "no counterpart", "uncertain"
NEGLIGIBLE = 0.05  # among probabilities so low, the nearest type by edges says more
RESAMPLES = 100  # gives the support to within about 0.05


def matches(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Give a verdict for every type against every other species.

    `type_scores` says which types match.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type and other species: `species`, `type`, `other_species`, `n_cells`;
    `verdict`, which is `"one match"`, `"several"`, `"no counterpart"` or `"uncertain"`; `n_matches`;
    `best_match` with its `score` and `q_value`; `runner_up` and `runner_up_score`; `probability`
    that the best match is the type's counterpart; `support`, the share of resamples of its cells, or
    of its batches, whose edges weigh most on that match; the `reason`; and `n_gene_pairs` with the
    best match. For a type without a match, `best_match` is only the likeliest type.
    """
    comparison = as_comparison(joint, labels)
    table = verdicts(comparison)
    counts = both_ways(all_gene_pairs(comparison)[MATCH]).value_counts().to_dict()
    keys = table[["species", "type", "other_species", "best_match"]].itertuples(
        index=False, name=None
    )
    return table.assign(n_gene_pairs=[counts.get(key, 0) for key in keys])


def verdicts(comparison: Comparison) -> pd.DataFrame:
    """A row for each type and other species. `matches` describes the columns."""
    table = pd.concat(
        [_judge(comparison, *pair) for pair in comparison.directions()], ignore_index=True
    )
    scores = score_table(comparison)
    q_values = both_ways(scores.loc[scores["score"] > 0, [*MATCH, "q_value"]]).set_index(MATCH)
    best = pd.MultiIndex.from_frame(table[["species", "type", "other_species", "best_match"]])
    table["q_value"] = q_values["q_value"].reindex(best).to_numpy()
    return table


def none_features(pairs: Pairs) -> probability.Features:
    return probability.none_features(pairs.probability, pairs.genes.cosine, pairs.typical_z)


def _judge(comparison: Comparison, species: str, other: str) -> pd.DataFrame:
    own, theirs = comparison.types[species], comparison.types[other]
    pairs = compare(comparison, own, theirs)
    chances, match, scores = pairs.probability, pairs.match, np.maximum(*pairs.scores)
    rows = np.arange(len(own.names))
    best, second = np.array(list(map(_two_likeliest, match, chances, scores, strict=True))).T
    chance = chances[rows, best] * (best >= 0)
    absent = probability.predict(probability.NONE, none_features(pairs))
    # A handful of cells to which both its edges and its genes point may well be its counterpart.
    nearest = pairs.scores[0].argmax(axis=1)
    unjudged = (theirs.sizes[nearest] < probability.MIN_CELLS) & (
        nearest == pairs.genes.cosine.argmax(axis=1)
    )
    can_tell = (own.sizes >= MIN_CELLS_TO_JUDGE) & ~unjudged & (pairs.typical_z >= MIN_Z)
    shown_absent = can_tell & (absent >= MIN_PROBABILITY) & (chance < MIN_PROBABILITY)
    n_matches = match.sum(axis=1)
    table = pd.DataFrame(
        {
            "species": species,
            "type": own.names,
            "other_species": other,
            "n_cells": own.sizes,
            "verdict": np.select(
                [n_matches > 1, n_matches == 1, shown_absent], [SEVERAL, ONE, NONE], UNCERTAIN
            ),
            "best_match": theirs.names_of(best),
            "score": scores[rows, best] * (best >= 0),
            "runner_up": theirs.names_of(second),
            "runner_up_score": scores[rows, second] * (second >= 0),
            "q_value": np.nan,
            "n_matches": n_matches,
            "probability": chance,
            "support": _support(comparison, species, other, best),
        }
    )
    return table.assign(reason=_reasons(table, pairs, best, absent))


def _two_likeliest(match: np.ndarray, chances: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The codes of one type's best match and runner-up; -1 for one that it has no edge to."""
    ranked = np.lexsort((-scores, -np.maximum(chances, NEGLIGIBLE), ~match))[:2]
    return np.append(np.where(scores[ranked] > 0, ranked, -1), -1)[:2]


def _support(comparison: Comparison, species: str, other: str, best: np.ndarray) -> np.ndarray:
    """Draw each type's cells, or its batches, with replacement, and see where their edges go."""
    own, rng = comparison.types[species], np.random.default_rng(0)
    votes = comparison.cross_edges(species, other) @ comparison.types[other].membership
    batches, members = comparison.batches(species), own.membership.T.tocsr()
    support = np.zeros(len(best))
    for code in np.flatnonzero(best >= 0):
        cells = members.indices[members.indptr[code] : members.indptr[code + 1]]
        units = np.unique(batches[cells], return_inverse=True)[1]
        by_unit = csr_array((np.ones(len(cells)), (units, np.arange(len(cells))))) @ votes[cells]
        n_units = by_unit.shape[0]
        draws = (
            np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
            for _ in range(RESAMPLES)
        )
        to_types = by_unit.T.tocsr()
        support[code] = np.mean([(to_types @ draw).argmax() == best[code] for draw in draws])
    return support


def _reasons(table: pd.DataFrame, pairs: Pairs, best: np.ndarray, absent: np.ndarray) -> list[str]:
    obstacles, z_scores, shares = pairs.obstacles(), pairs.genes.z_score, pairs.shares[0]
    typical_z = pairs.typical_z

    def reason(row: dict, code: int) -> str:
        pair, name = (code, best[code]), row["best_match"]
        if best[code] < 0:
            return "None of its cells has an edge to a labelled cell."
        facts = (
            f"{shares[pair]:.0%} of its edges go to {name}, "
            f"and their markers agree at z = {z_scores[pair]:.1f}"
        )
        if row["verdict"] == ONE:
            return f"Of all types only {name} matches: {facts}."
        if row["verdict"] == SEVERAL:
            return f"It matches {row['n_matches']} types, next best {row['runner_up']}: {facts}."
        if row["verdict"] == NONE:
            return (
                f"These atlases can show a match (z = {typical_z:.1f}), yet even {name} fits it "
                f"poorly, so it has none with probability {absent[code]:.2f}."
            )
        if typical_z < MIN_Z:
            return "The homology shows no type of these atlases to be more alike than by chance."
        if row["probability"] >= MIN_PROBABILITY:
            return f"It resembles {name}, but {next(text for text, on in obstacles.items() if on[pair])}."
        if row["n_cells"] < MIN_CELLS_TO_JUDGE:
            return f"It has too few cells ({row['n_cells']}) to tell a weak match with {name} from none."
        return f"The evidence neither shows a match nor rules one out: {facts}."

    return [reason(row, code) for code, row in enumerate(table.to_dict("records"))]
