"""The order and the colour that each type has in every figure."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cellkin.pl.style import color
from cellkin.tl.comparison import Comparison, remembered
from cellkin.tl.types.scores import both_ways, match_matrix, matched_pairs, score_matrix


@remembered
def type_order(comparison: Comparison) -> dict[str, np.ndarray]:
    """Each species' type codes, so that matches line up. Ordered labels keep their order."""
    order: dict[str, np.ndarray] = {}
    # Species with ordered labels go first, for the others to follow.
    for name in sorted(
        comparison.species, key=lambda name: not comparison.types[name].labels.ordered
    ):
        partners = [b for a, b in comparison.directions() if a == name]
        placed = [other for other in partners if other in order]
        if comparison.types[name].labels.ordered or not partners:
            order[name] = np.arange(len(comparison.types[name].names))
            continue
        other = (placed or partners)[0]
        scores = score_matrix(comparison, name, other)[:, order.get(other, slice(None))]
        unmatched = ~np.isin(comparison.types[name].names, list(_matches(comparison, name)))
        if placed:
            order[name] = np.lexsort((-scores.max(axis=1), scores.argmax(axis=1), unmatched))
        else:
            # Types that share a partner come together.
            linked = csr_matrix(match_matrix(comparison, name, other))
            together = reverse_cuthill_mckee(linked @ linked.T)[::-1]
            order[name] = together[np.argsort(unmatched[together], kind="stable")]
    return order


def _matches(comparison: Comparison, species: str) -> dict[str, tuple[str, str]]:
    """Each matched type's best match."""
    pairs = both_ways(matched_pairs(comparison))
    pairs = pairs[pairs["species_a"] == species]
    pairs = pairs.iloc[
        np.argsort((pairs["score_ab"] + pairs["score_ba"]).to_numpy(), kind="stable")
    ]
    return dict(
        zip(pairs["type_a"], zip(pairs["species_b"], pairs["type_b"], strict=True), strict=True)
    )


@remembered
def type_colors(comparison: Comparison) -> dict[tuple[str, str], str]:
    """A colour for each species' type. Two types that are each other's best match share one."""
    best = {name: _matches(comparison, name) for name in comparison.species}
    numbers: dict[tuple[str, str], int] = {}
    used = 0
    for species, codes in type_order(comparison).items():
        for name in comparison.types[species].names[codes]:
            partner = best[species].get(name)
            if partner in numbers and best[partner[0]][partner[1]] == (species, name):
                numbers[species, name] = numbers[partner]
            else:
                numbers[species, name], used = used, used + 1
    return {key: color(number) for key, number in numbers.items()}
