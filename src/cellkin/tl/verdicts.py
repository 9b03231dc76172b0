"""The verdict for every type, with the number of gene pairs behind it."""

import pandas as pd

from cellkin.tl.mapping import Joint, Labels, Mapping, as_mapping
from cellkin.tl.matched_genes import all_gene_pairs
from cellkin.tl.scores import MATCH, both_ways, score_table

MIN_SHARE_OF_BEST = 1 / 3
ONE, SEVERAL, NONE = "one match", "several", "no counterpart"


def matches(joint: Joint, labels: Labels = None) -> pd.DataFrame:
    """Give a verdict for every type against every other species.

    `type_scores` says which types match. A type has several matches when it sends another at
    least a third of what it sends to its strongest.

    Parameters
    ----------
    joint, labels
        As for `type_scores`.

    Returns
    -------
    A row for each type and other species: `species`, `type`, `other_species`, `n_cells`;
    `verdict`, which is `"one match"`, `"several"` or `"no counterpart"`; `n_matches`; `best_match`
    with its `score` and `q_value`; `runner_up` and `runner_up_score`; and `n_gene_pairs` with the
    best match. For a type without a counterpart, `best_match` is only the nearest type.
    """
    mapping = as_mapping(joint, labels)
    table = verdicts(mapping)
    counts = both_ways(all_gene_pairs(mapping)[MATCH]).value_counts().to_dict()
    keys = table[["species", "type", "other_species", "best_match"]].itertuples(
        index=False, name=None
    )
    return table.assign(n_gene_pairs=[counts.get(key, 0) for key in keys])


def verdicts(mapping: Mapping) -> pd.DataFrame:
    """A row for each type and other species. `matches` describes the columns."""
    scores = score_table(mapping)
    ranked = both_ways(scores[scores["score"] > 0])
    # A few stray cells that map to a large type give it no second counterpart.
    outward = ranked["score_ab"] * ranked["match"]
    ends = ["species_a", "type_a", "species_b"]
    most = outward.groupby([ranked[end] for end in ends]).transform("max")
    ranked["match"] &= outward >= MIN_SHARE_OF_BEST * most
    ranked = ranked.assign(both=ranked["score_ab"] + ranked["score_ba"])
    groups = ranked.sort_values(["match", "both"], ascending=False, kind="stable").groupby(ends)
    best, second = (groups.nth(place).set_index(ends) for place in (0, 1))
    n_matches = groups["match"].sum()
    table = pd.DataFrame(
        {
            "verdict": n_matches.clip(upper=2).map({0: NONE, 1: ONE, 2: SEVERAL}),
            "best_match": best["type_b"],
            "score": best["score"],
            "runner_up": second["type_b"],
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
    without_edges = {"verdict": NONE, "score": 0, "runner_up_score": 0, "n_matches": 0}
    table = listed.join(table, on=["species", "type", "other_species"]).fillna(without_edges)
    return table.astype({"n_matches": int})
