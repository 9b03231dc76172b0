"""Three logistic models that turn evidence into probabilities. benchmarks/verdicts.py fits them."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.stats.evidence import GeneEvidence

Features = dict[str, Array]

# That two types are counterparts
PAIR = {
    "intercept": -3.58,
    "mutual_markers": 1.17,
    "gap_to_best": -0.19,
    "mutual_levels": 2.17,
    "levels_if_few": 26.16,
    "mutual_edges": 1.28,
}
# That a type has no counterpart
NONE = {
    "intercept": -5.12,
    "best_pair": -0.77,
    "few_types": 4.55,
    "power": 1.7,
    "best_cosine": -11.7,
}
# That a cell's label is right, if all its edges agree
CELL = {"intercept": -0.21, "cluster_pair": 0.45, "alignment": 0.35, "margin": 2.06, "power": 0.53}

MIN_CELLS = 5  # a smaller type is too noisy to be the yardstick of others, or to match
USUAL_LEVELS = 0.6  # about what true pairs share, so that the number of types alone says nothing
MIN_Z, MAX_Z = 2, 16  # beyond these, more or less homology changes little in what can be told
LEADING_SHARE = 0.3  # of a type's edges: it has room for up to three counterparts


def predict(model: Mapping[str, float], features: Features) -> Array:
    return expit(model["intercept"] + sum(model[name] * value for name, value in features.items()))


def pair_features(
    genes: GeneEvidence, shares: tuple[Array, Array], sizes: tuple[Array, Array]
) -> Features:
    """Types by types. `shares` has the share of each type's edges that go to each other, both ways."""
    row_best, column_best = _bests(genes.cosine, sizes)
    rank = np.clip(genes.cosine / np.maximum(row_best, column_best), -0.5, 1)
    gap = np.maximum(np.maximum(row_best, column_best) - genes.cosine, 0)
    forward, back = genes.shared_levels
    levels = np.minimum(
        forward * matrices.reciprocal(forward.max(axis=1, keepdims=True)),
        back * matrices.reciprocal(back.max(axis=0)),
    )
    return {
        # How near each comes to the other's best, which says more the richer the homology is.
        "mutual_markers": rank * float(np.log(np.clip(typical_z(genes, sizes), MIN_Z, MAX_Z))),
        "gap_to_best": np.log1p(gap / genes.deviation),
        "mutual_levels": levels,
        # Among few types something is always the best, and only levels can tell.
        "levels_if_few": (np.minimum(forward, back) - USUAL_LEVELS) / _fewest_types(sizes),
        "mutual_edges": np.sqrt(np.minimum(*shares)),
    }


def pair_probability(features: Features, shares: tuple[Array, Array]) -> Array:
    """The model is fitted to leading pairs. Others are discounted by how far they fall short."""
    return predict(PAIR, features) * _lead(shares)


def _lead(shares: tuple[Array, Array]) -> Array:
    """1 for a pair that gets most, or a good part, of either type's edges; less as it gets fewer."""
    forward, back = (
        own * matrices.reciprocal(np.minimum(own.max(axis=axis, keepdims=True), LEADING_SHARE))
        for own, axis in zip(shares, (1, 0), strict=True)
    )
    if min(forward.shape) == 1:  # toward a single type, edges have no choice and say nothing
        forward = back = forward if len(forward) == 1 else back
    return np.clip(np.maximum(forward, back), 0, 1) ** 2


def none_features(probability: Array, cosine: Array, z: float) -> Features:
    """For each type, from those of its best pair. `z` is that of the atlases' good pairs."""
    rows, best = np.arange(len(probability)), probability.argmax(axis=1)
    return {
        "best_pair": log_odds(probability[rows, best]),
        "few_types": np.full(len(rows), 1 / probability.shape[1]),
        # Finding nothing is evidence only where a counterpart would have shown.
        "power": np.full(len(rows), np.log(max(z, 1))),
        "best_cosine": cosine[rows, best],
    }


def cluster_features(probability: Array, genes: GeneEvidence, z: float) -> Features:
    """Clusters by types: what the genes say for giving a cluster's cells each label."""
    z_scores = np.pad(genes.z_score, ((0, 0), (0, 1)))
    second, first = np.sort(z_scores, axis=1)[:, -2:].T[:, :, None]
    margin = genes.z_score - np.where(genes.z_score == first, second, first)
    return {
        "cluster_pair": log_odds(probability),
        # A label far ahead of the next is no safer than one clearly ahead.
        "margin": np.clip(margin / max(z, 1), -0.5, 0.3),
        "power": np.full(margin.shape, np.log(np.clip(z, 1, MAX_Z))),
    }


def log_alignment(alignment: Array) -> Array:
    """Bounded, as all cells that are next to unaligned are alike."""
    return np.log(np.maximum(alignment, 0.01))


def log_odds(probability: Array) -> Array:
    """Bounded, so that no one piece of evidence is ever final."""
    return logit(np.clip(probability, 0.01, 0.99))


def typical_z(genes: GeneEvidence, sizes: tuple[Array, Array]) -> float:
    """The upper quartile of the types' best z-scores: how clearly these atlases can show a match."""
    bests = [
        best.ravel()[_judged(own)]
        for best, own in zip(_bests(genes.cosine, sizes), sizes, strict=True)
    ]
    return float(np.quantile(np.concatenate(bests), 0.75) / genes.deviation)


def _fewest_types(sizes: tuple[Array, Array]) -> int:
    return min(int(_judged(own).sum()) for own in sizes)


def _judged(sizes: Array) -> Array:
    return sizes >= min(MIN_CELLS, sizes.max())


def _bests(cosine: Array, sizes: tuple[Array, Array]) -> tuple[Array, Array]:
    rows = cosine[:, _judged(sizes[1])].max(axis=1, keepdims=True)
    return np.maximum(rows, 1e-3), np.maximum(
        cosine[_judged(sizes[0])].max(axis=0, keepdims=True), 1e-3
    )
