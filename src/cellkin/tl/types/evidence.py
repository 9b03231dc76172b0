"""The evidence on every pair of two species' types, and the one rule for which of them match."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.stats import evidence, probability
from cellkin.io.tables.annotations import check_type_pairs
from cellkin.tl.comparison import Comparison, Types, remembered

MIN_PROBABILITY = 0.6  # for a match or for none; a false verdict costs more than no verdict
# Among many pairs chance gives some a z-score of 3, so one that stands alone needs more.
MIN_Z, LONE_Z = 3, 6
# Between two types, any marker's homolog is up in one or the other, so the contrast counts only if
# both have a partner by levels. Unrelated types shared at most 0.33, and most true pairs over 0.4.
MIN_LEVELS_OF_TWO = 0.4
MIN_CELLS_TO_JUDGE = 10  # a smaller type is mostly pooled with others, and noise can hide its match


@dataclass(frozen=True)
class Pairs:
    """Arrays are types of one species by types of another. Tuples hold one for each direction."""

    sizes: tuple[np.ndarray, np.ndarray]
    scores: tuple[np.ndarray, np.ndarray]
    genes: evidence.GeneEvidence
    turned_from: Pairs | None = None  # whose answers are these, transposed

    @property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        forward, back = (
            own * matrices.reciprocal(own.sum(axis=axis, keepdims=True))
            for own, axis in zip(self.scores, (1, 0), strict=True)
        )
        return forward, back

    @property
    def features(self) -> probability.Features:
        return probability.pair_features(self.genes, self.shares, self.sizes)

    @cached_property
    def probability(self) -> np.ndarray:
        if self.turned_from:
            return self.turned_from.probability.T
        return probability.pair_probability(self.features, self.shares)

    @property
    def typical_z(self) -> float:
        return probability.typical_z(self.genes, self.sizes)

    @property
    def _significant(self) -> np.ndarray:
        return self.genes.z_score >= (MIN_Z if self.typical_z >= MIN_Z else LONE_Z)

    @property
    def _favoured(self) -> np.ndarray:
        """Whether either type sends the other twice its share of the cells, or half of the rest."""
        first, second = (own / own.sum() for own in self.sizes)
        forward, back = (
            shares >= 0.999 * np.minimum(2 * cells, (1 + cells) / 2)
            for shares, cells in zip(self.shares, (second, first[:, None]), strict=True)
        )
        return forward | back

    def obstacles(self) -> dict[str, np.ndarray]:
        """What keeps a probable pair from being a match, by the end of a sentence that says so."""
        levels = np.minimum(*self.genes.shared_levels)
        weakest = min(levels.max(axis=0).min(), levels.max(axis=1).min())
        mere_contrast = levels.shape == (2, 2) and weakest < MIN_LEVELS_OF_TWO
        small = np.minimum(self.sizes[0][:, None], self.sizes[1]) < probability.MIN_CELLS
        both_small = np.maximum(self.sizes[0][:, None], self.sizes[1]) < MIN_CELLS_TO_JUDGE
        return {
            f"one of the two has under {probability.MIN_CELLS} cells": small,
            f"both have under {MIN_CELLS_TO_JUDGE} cells": both_small,
            "shuffled homology makes types as alike": ~self._significant,
            "their edges favour each other no more than any other cells": ~self._favoured,
            "two types a side always give a contrast, and their leading genes do not bear it out": (
                np.full(small.shape, mere_contrast)
            ),
        }

    @cached_property
    def match(self) -> np.ndarray:
        if self.turned_from:
            return self.turned_from.match.T
        return (self.probability >= MIN_PROBABILITY) & ~np.any(
            list(self.obstacles().values()), axis=0
        )

    def turned(self) -> Pairs:
        """The same, from the other species' side."""
        genes, levels = self.genes, self.genes.shared_levels
        turned = evidence.GeneEvidence(genes.cosine.T, genes.deviation, (levels[1].T, levels[0].T))
        return Pairs(self.sizes[::-1], (self.scores[1].T, self.scores[0].T), turned, self)


@remembered
def profiles(comparison: Comparison, types: Types) -> np.ndarray:
    """Types by their species' genes."""
    n_genes = len(comparison.genes(types.species))
    return evidence.type_profiles(comparison.expression(types.species), types.averaging, n_genes)


@remembered
def compare(comparison: Comparison, a: Types, b: Types) -> Pairs:
    """Weigh the edges and the genes of every pair of types."""
    if (a.species, b.species) not in comparison.pairs():
        return compare(comparison, b, a).turned()
    check_type_pairs(len(a.names), len(b.names))
    genes = [comparison.genes(one.species) for one in (a, b)]
    found = evidence.compare(
        [profiles(comparison, a), profiles(comparison, b)],
        [comparison.joint.var[keys.WEIGHT].to_numpy(np.float32)[own] for own in genes],
        csr_array(comparison.joint.varp[keys.HOMOLOGY][genes[0]][:, genes[1]]),
        [_borrowed(comparison, a, b), _borrowed(comparison, b, a)],
    )
    scores = _directed_scores(comparison, a, b), _directed_scores(comparison, b, a).T
    return Pairs((a.sizes, b.sizes), scores, found)


def _borrowed(comparison: Comparison, own: Types, other: Types) -> float:
    """How far the run found an atlas to be one sorted population. One with a single type is."""
    if len(own.names) == 1:
        return 1.0
    recorded = pd.DataFrame(
        comparison.run.get("baselines"), columns=["species", "other_species", "borrowed"]
    )
    ours = (recorded["species"] == own.species) & (recorded["other_species"] == other.species)
    return float(recorded["borrowed"][ours].sum())


def _directed_scores(comparison: Comparison, source: Types, target: Types) -> np.ndarray:
    edges = comparison.cross_edges(source.species, target.species)
    # A cell whose matches were all dropped from the result has no say.
    heard = (np.diff(edges.indptr) > 0) | (
        comparison.alignment(source.species, target.species) == 0
    )
    means = (source.averaging @ (edges @ target.membership)).toarray()
    return (
        means.astype(np.float32)
        * matrices.reciprocal(comparison.k * (source.averaging @ heard))[:, None]
    )
