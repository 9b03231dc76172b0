"""The order and the colour that each type has in every figure, and which types a figure shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cellkin.errors import unknown
from cellkin.options import listed, per_species
from cellkin.pl.style import SPECIES_PALETTE, color
from cellkin.tl.comparison import Comparison, remembered
from cellkin.tl.types.scores import MATCH, both_ways, match_matrix, matched_pairs, score_matrix

type Chosen = Sequence[str] | Mapping[str, Sequence[str]] | None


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
        unmatched = ~np.isin(comparison.types[name].names, _matched(comparison, name))
        if placed:
            order[name] = np.lexsort((-scores.max(axis=1), scores.argmax(axis=1), unmatched))
        else:
            # Types that share a partner come together.
            linked = csr_matrix(match_matrix(comparison, name, other))
            together = reverse_cuthill_mckee(linked @ linked.T)[::-1]
            order[name] = together[np.argsort(unmatched[together], kind="stable")]
    return order


def _matched(comparison: Comparison, species: str) -> list[str]:
    pairs = both_ways(matched_pairs(comparison))
    return list(pairs["type_a"][pairs["species_a"] == species])


@remembered
def color_numbers(comparison: Comparison) -> dict[tuple[str, str], int]:
    """A number for each species' type. Types that are each other's best match share one."""
    pairs = both_ways(matched_pairs(comparison))
    pairs = pairs.iloc[
        np.argsort(-(pairs["score_ab"] + pairs["score_ba"]).to_numpy(), kind="stable")
    ]
    best = pairs[~pairs.duplicated(MATCH[:3]) & ~pairs.duplicated([MATCH[0], *MATCH[2:]])]
    partners: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for a, type_a, b, type_b in best[MATCH].to_numpy():
        partners.setdefault((a, type_a), []).append((b, type_b))
    numbers: dict[tuple[str, str], int] = {}
    for species, codes in type_order(comparison).items():
        taken: set[int] = set()
        for name in comparison.types[species].names[codes]:
            known = (numbers[one] for one in partners.get((species, name), ()) if one in numbers)
            numbers[species, name] = next((n for n in known if n not in taken), len(numbers))
            taken.add(numbers[species, name])
    # The largest get the clearest colours.
    sizes = {
        (s, n): size
        for s, t in comparison.types.items()
        for n, size in zip(t.names, t.sizes, strict=True)
    }
    totals = np.bincount(list(numbers.values()), [sizes[key] for key in numbers])
    ranks = np.argsort(np.argsort(-totals, kind="stable"))
    return {key: int(ranks[number]) for key, number in numbers.items()}


@remembered
def type_colors(comparison: Comparison) -> dict[tuple[str, str], str]:
    return {key: color(number) for key, number in color_numbers(comparison).items()}


def species_colors(comparison: Comparison) -> dict[str, str]:
    return {
        name: color(n, SPECIES_PALETTE)
        for n, name in enumerate(comparison.run["species"])
        if name in comparison.species
    }


@dataclass(frozen=True)
class Shown:
    """The types that a figure shows, as codes by species and in their order."""

    codes: dict[str, np.ndarray]
    left_out: str  # a sentence, or nothing

    def names(self, comparison: Comparison, species: str) -> np.ndarray:
        return comparison.types[species].names[self.codes[species]]


def choose_species(comparison: Comparison, species: Sequence[str] | None, most: int) -> list[str]:
    """Those asked for, or else the first that fit. A reference is always among them."""
    if species is not None:
        return [comparison.check_species(name) for name in listed(species)][:most]
    partners = [sum(a == name for a, _ in comparison.directions()) for name in comparison.species]
    first = np.argsort(-np.array(partners), kind="stable")[:most]
    return [comparison.species[n] for n in sorted(first)]


def choose_types(comparison: Comparison, species: Sequence[str], types: Chosen, most: int) -> Shown:
    """Those asked for. Of too many, the largest, and then the large and well-matched pairs."""
    wanted, own = _wanted(comparison, species, types), comparison.types
    by_size = {s: sorted(wanted[s], key=(-own[s].sizes).__getitem__) for s in species}
    kept = {name: set(by_size[name][: most // 3]) for name in species}
    pairs = [
        (score * np.sqrt(own[a].sizes[x] * own[b].sizes[y]), {a: x, b: y})
        for a, type_a, b, type_b, score in matched_pairs(comparison)[[*MATCH, "score"]].to_numpy()
        if a in wanted and b in wanted
        for x, y in [(own[a].code(type_a), own[b].code(type_b))]
        if x in wanted[a] and y in wanted[b]
    ]
    singles = [{name: code} for name in species for code in by_size[name]]
    for ends in [ends for _, ends in sorted(pairs, key=lambda pair: -pair[0])] + singles:
        if all(code in kept[name] or len(kept[name]) < most for name, code in ends.items()):
            for name, code in ends.items():
                kept[name].add(code)
    order = type_order(comparison)
    codes = {name: order[name][np.isin(order[name], list(kept[name]))] for name in species}
    absent = [
        (
            sum(len(wanted[name]) - len(kept[name]) for name in species),
            "smaller or less well matched types",
        ),
        (len(comparison.species) - len(species), "other species"),
    ]
    counts = " and ".join(f"{count:,} {what}" for count, what in absent if count)
    return Shown(codes, f" Not shown: {counts}." * bool(counts))


def _wanted(comparison: Comparison, species: Sequence[str], types: Chosen) -> dict[str, set[int]]:
    own, asked = comparison.types, per_species(types, comparison.species, "types")
    if isinstance(types, Mapping) or types is None:
        return {
            name: set(
                range(len(own[name].names))
                if asked[name] is None
                else (own[name].code(str(one)) for one in listed(asked[name]))
            )
            for name in species
        }
    names, known = (
        list(map(str, listed(types))),
        {one for name in species for one in own[name].names},
    )
    for name in set(names) - known:
        raise unknown("type", name, known, "the result")
    return {name: set(np.flatnonzero(np.isin(own[name].names, names)).tolist()) for name in species}
