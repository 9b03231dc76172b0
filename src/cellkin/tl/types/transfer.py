"""Carrying labels and numbers from the cells of one species to those of another."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.stats import probability
from cellkin.errors import InputError
from cellkin.tl.comparison import Comparison, Joint, Labels, Types, as_comparison
from cellkin.tl.types.evidence import Pairs, compare

MIN_ALIGNMENT = 0.2  # types whose partner was removed stayed under this
MOSTLY_LABELLED = 0.5  # of a cell's weight; a vote among fewer of its matches counts for less


@dataclass(frozen=True)
class MatchedCells:
    """Cells of one species. Their edges and alignment are by the other species that they reach."""

    names: np.ndarray
    clusters: np.ndarray  # codes of the result's clusters
    edges: dict[str, csr_array]
    alignment: dict[str, np.ndarray]


def transfer_labels(
    joint: Joint, labels: Labels = None, *, period: float | None = None
) -> pd.DataFrame:
    """Predict, for every cell, its label in each other species.

    Parameters
    ----------
    joint, labels
        As for `type_scores`. A species that has no value in its column only receives. A column of
        non-integer numbers, such as pseudotime, is averaged rather than voted on.
    period
        The length of the cycle, if the numbers go round one.

    Returns
    -------
    A row for each cell and other species: `species`, `cell`, `other_species`, `predicted`,
    `confidence`, the probability that it is right; `alignment` and `has_counterpart`. For numbers
    there is `spread` too, the weighted standard deviation of the matches, and `confidence` is only a
    ranking, which compares the spread with that of all cells.
    """
    comparison = as_comparison(joint, labels)
    return label_table(
        comparison, {name: own_cells(comparison, name) for name in comparison.species}, period
    )


def own_cells(comparison: Comparison, species: str) -> MatchedCells:
    others = [b for a, b in comparison.directions() if a == species]
    return MatchedCells(
        comparison.joint.obs[keys.CELL].iloc[comparison.cells(species)].to_numpy(object),
        comparison.clusters(species).labels.codes,
        {other: comparison.cross_edges(species, other) for other in others},
        {other: comparison.alignment(species, other) for other in others},
    )


def label_table(
    comparison: Comparison, by_species: Mapping[str, MatchedCells], period: float | None
) -> pd.DataFrame:
    """The table of `transfer_labels`, for the result's own cells or for new ones."""
    if period is not None and not 0 < period < np.inf:
        raise InputError(f"period must be a number above 0, not {period!r}.")
    tables = [
        _labels_in(comparison, source, target, cells, period)
        for source, cells in by_species.items()
        for target in cells.edges
        if comparison.is_annotated(target)
    ]
    if not tables:
        raise InputError(f"No cell has a value in {sorted(set(comparison.columns.values()))}.")
    return pd.concat(tables, ignore_index=True)


def _labels_in(
    comparison: Comparison, source: str, target: str, cells: MatchedCells, period: float | None
) -> pd.DataFrame:
    values = comparison.joint.obs[comparison.columns[target]].iloc[comparison.cells(target)]
    numbers = period is not None or holds_numbers(values)
    groups = comparison.clusters(target) if numbers else comparison.types[target]
    pairs, alignment = (
        compare(comparison, comparison.clusters(source), groups),
        cells.alignment[target],
    )
    supported = (_at(pairs.match.sum(axis=1), cells.clusters) > 0) & (alignment >= MIN_ALIGNMENT)
    if numbers:
        found = average(cells.edges[target], values, period)
        found["confidence"] *= _at(pairs.probability.max(axis=1), cells.clusters)
    else:
        winner, share = vote(cells.edges[target], groups)
        features = cell_features(pairs, cells.clusters, winner, alignment)
        supported &= _at(_borne_out(comparison, source, groups), winner) > 0
        found = {
            "predicted": groups.names_of(winner),
            "confidence": share * probability.predict(probability.CELL, features),
        }
    start = {"species": source, "cell": cells.names, "other_species": target}
    return pd.DataFrame(start | found | {"alignment": alignment, "has_counterpart": supported})


def holds_numbers(values: pd.Series) -> bool:
    """Whether a column is to be averaged. Whole numbers are labels."""
    return bool(values.dtype.kind == "f" and (values.dropna() % 1).any())


def vote(edges: csr_array, target: Types) -> tuple[np.ndarray, np.ndarray]:
    """The code of the type that gets most of each cell's weight, or -1, and how unanimous that is."""
    votes = matrices.normalize_rows(edges) @ target.membership
    # Squared, as a cell that gives four fifths of its vote to one type is nearly always right.
    labelled, votes = votes.sum(axis=1), matrices.normalize_rows(votes * votes)
    share, winner = matrices.reduce_rows(np.maximum, votes), np.full(votes.shape[0], -1)
    top = matrices.keep_entries(votes, votes.data == share[matrices.entry_rows(votes)])
    winner[matrices.entry_rows(top)] = top.indices
    return winner, share * np.minimum(1, labelled / MOSTLY_LABELLED)


def cell_features(
    pairs: Pairs, clusters: np.ndarray, winner: np.ndarray, alignment: np.ndarray
) -> probability.Features:
    """Neighbours err together, so a unanimous vote is not enough: the genes must agree as well."""
    by_cluster = probability.cluster_features(pairs.probability, pairs.genes, pairs.typical_z)
    features = {name: _at(one, clusters, winner) for name, one in by_cluster.items()}
    return features | {"alignment": probability.log_alignment(alignment)}


def _borne_out(comparison: Comparison, source: str, target: Types) -> np.ndarray:
    """For each label, whether the result's cells that get it, taken as one type, match its type."""
    winner = vote(comparison.cross_edges(source, target.species), target)[0]
    given, borne_out = np.unique(winner[winner >= 0]), np.zeros(len(target.names), bool)
    if len(given):
        codes = np.where(winner < 0, -1, np.searchsorted(given, winner))
        groups = Types(source, comparison.cells(source), pd.Categorical.from_codes(codes, given))
        borne_out[given] = compare(comparison, groups, target).match[np.arange(len(given)), given]
    return borne_out


def _at(values: np.ndarray, *codes: np.ndarray) -> np.ndarray:
    """Look values up by codes, and give 0 where a code is missing."""
    return values[codes] * (np.min(codes, axis=0) >= 0)


def average(edges: csr_array, column: pd.Series, period: float | None) -> dict[str, np.ndarray]:
    if column.dtype.kind not in "iuf":
        raise InputError(f"period= needs numbers, but column {column.name!r} holds labels.")
    values = column.to_numpy(float, na_value=np.nan)
    known = np.isfinite(values)
    edges, values = edges[:, known].astype(float), values[known]
    totals = edges.sum(axis=1)

    def mean(of: np.ndarray) -> np.ndarray:
        return edges @ of * (1 / np.where(totals > 0, totals, np.nan))

    if period is None:
        centre, overall = values.mean(), values.std()
        offset = mean(values - centre)
        predicted = centre + offset
        spread = np.sqrt(np.maximum(mean((values - centre) ** 2) - offset**2, 0))
    else:
        points, radius = np.exp(2j * np.pi * values / period), period / (2 * np.pi)
        resultant = mean(points)
        predicted = np.angle(resultant) * radius % period
        # The angular deviation, which unlike the circular standard deviation stays finite.
        spread, overall = (
            radius * np.sqrt(np.maximum(2 - 2 * abs(r), 0)) for r in (resultant, points.mean())
        )
    confidence = np.nan_to_num(np.clip(1 - spread / max(overall, 1e-12), 0, 1))
    return {"predicted": predicted, "spread": spread, "confidence": confidence}
