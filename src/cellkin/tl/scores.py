"""How strongly each type maps to each type of another species."""

import numpy as np
import pandas as pd

from cellkin.io.result import Result
from cellkin.tl.mapping import Labels, Mapping


def type_scores(joint: Result, labels: Labels = None) -> pd.DataFrame:
    """Score every pair of types from two species."""
    mapping = Mapping(joint, labels)
    tables = []
    for a, b in mapping.pairs():
        forward, back = directed_scores(mapping, a, b), directed_scores(mapping, b, a).T
        first, second = mapping.types[a].names, mapping.types[b].names
        columns = {
            "species_a": a,
            "type_a": np.repeat(first, len(second)),
            "species_b": b,
            "type_b": np.tile(second, len(first)),
            "score": np.maximum(forward, back).ravel(),
            "score_ab": forward.ravel(),
            "score_ba": back.ravel(),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def directed_scores(mapping: Mapping, source: str, target: str) -> np.ndarray:
    """Source types by target types: the mean edge weight that a cell sends there, over k."""
    votes = mapping.edges(source, target) @ mapping.types[target].membership
    return (mapping.types[source].averaging @ votes).toarray().astype(float) / mapping.k
