"""The verdict for every type, with the number of gene pairs behind it."""

import pandas as pd

from cellkin.tl.genes import MATCH, all_gene_pairs
from cellkin.tl.mapping import Joint, Labels, as_mapping
from cellkin.tl.scores import both_ways, verdicts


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
    best match. For a type without a
    counterpart, `best_match` is only the nearest type.
    """
    mapping = as_mapping(joint, labels)
    table = verdicts(mapping)
    counts = both_ways(all_gene_pairs(mapping)[MATCH]).value_counts().to_dict()
    keys = table[["species", "type", "other_species", "best_match"]].itertuples(
        index=False, name=None
    )
    return table.assign(n_gene_pairs=[counts.get(key, 0) for key in keys])
