"""The stored null, and what it says about any two groupings of cells."""

from dataclasses import dataclass

import numpy as np

from cellkin import keys
from cellkin.core import null
from cellkin.tl.mapping import Mapping, Types


@dataclass(frozen=True)
class Likeness:
    """Types of one species by types of another."""

    z_scores: np.ndarray
    p_values: np.ndarray


def has_null(mapping: Mapping) -> bool:
    return keys.NULL in mapping.run


def likeness(mapping: Mapping, source: Types, target: Types) -> Likeness:
    """How much more alike the types are than shuffled homology would make them."""
    stored = mapping.run[keys.NULL]
    pairs = list(zip(stored["species_a"], stored["species_b"], strict=True))
    turned = (source.species, target.species) not in pairs
    first, second = (target, source) if turned else (source, target)
    profiles = mapping.joint.obsm[keys.PROFILE]
    means = [types.averaging @ profiles[types.cells] for types in (first, second)]
    found = null.compare(
        means[0], means[1], stored["bridges"][pairs.index((first.species, second.species))]
    )
    return Likeness(*(values.T if turned else values for values in found))
