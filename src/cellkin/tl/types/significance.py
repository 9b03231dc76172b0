"""The stored null, and what it says about any two groupings of cells."""

from dataclasses import dataclass

import numpy as np

from cellkin import keys
from cellkin.core.stats import null
from cellkin.tl.comparison import Comparison, Types


@dataclass(frozen=True)
class NullScores:
    """Types of one species by types of another."""

    z_scores: np.ndarray
    p_values: np.ndarray


def has_null(comparison: Comparison) -> bool:
    return keys.NULL in comparison.run


def null_scores(comparison: Comparison, source: Types, target: Types) -> NullScores:
    """How much more alike the types are than shuffled homology would make them."""
    stored = comparison.run[keys.NULL]
    pairs = list(zip(stored["species_a"], stored["species_b"], strict=True))
    turned = (source.species, target.species) not in pairs
    first, second = (target, source) if turned else (source, target)
    profiles = comparison.joint.obsm[keys.PROFILE]
    means = [types.averaging @ profiles[types.cells] for types in (first, second)]
    found = null.compare(
        means[0], means[1], stored["bridges"][pairs.index((first.species, second.species))]
    )
    return NullScores(*(values.T if turned else values for values in found))
