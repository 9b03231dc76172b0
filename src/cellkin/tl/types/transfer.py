"""Carrying labels and numbers from the cells of one species to those of another."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin import keys
from cellkin.core.compute import matrices
from cellkin.core.stats import probability
from cellkin.errors import InputError
from cellkin.tl.comparison import Comparison, Joint, Labels, Types, as_comparison
from cellkin.tl.types.evidence import compare

MIN_ALIGNMENT = 0.2  # types whose partner was removed stayed under this
MOSTLY_LABELLED = 0.5  # of a cell's weight; a vote among fewer of its matches counts for less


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
    if period is not None and not 0 < period < np.inf:
        raise InputError(f"period must be a number above 0, not {period!r}.")
    comparison, tables = as_comparison(joint, labels), []
    for source, target in comparison.directions():
        if not comparison.is_annotated(target):
            continue
        edges, alignment = (
            comparison.cross_edges(source, target),
            comparison.alignment(source, target),
        )
        values = comparison.joint.obs[comparison.columns[target]].iloc[comparison.cells(target)]
        numbers = period is not None or (values.dtype.kind == "f" and (values.dropna() % 1).any())
        groups = comparison.clusters(target) if numbers else comparison.types[target]
        clusters = comparison.clusters(source)
        pairs = compare(comparison, clusters, groups)
        matched = _at(pairs.match.sum(axis=1), clusters.labels.codes) > 0
        supported = matched & (alignment >= MIN_ALIGNMENT)
        if numbers:
            found = _average(edges, values, period)
            found["confidence"] *= _at(pairs.probability.max(axis=1), clusters.labels.codes)
        else:
            winner, share, features = vote(comparison, source, groups)
            supported &= _borne_out(comparison, source, groups, winner)
            found = {
                "predicted": np.append(groups.names, np.array(None))[winner],
                "confidence": share * probability.predict(probability.CELL, features),
            }
        cells = comparison.joint.obs[keys.CELL].iloc[comparison.cells(source)].to_numpy(object)
        start = {"species": source, "cell": cells, "other_species": target}
        tables.append(
            pd.DataFrame(start | found | {"alignment": alignment, "has_counterpart": supported})
        )
    if not tables:
        raise InputError(f"No cell has a value in {sorted(set(comparison.columns.values()))}.")
    return pd.concat(tables, ignore_index=True)


def vote(
    comparison: Comparison, source: str, target: Types
) -> tuple[np.ndarray, np.ndarray, probability.Features]:
    """The code of the type that gets most of each cell's weight, or -1; how unanimous that vote
    is; and the other evidence for it."""
    votes = (
        matrices.normalize_rows(comparison.cross_edges(source, target.species)) @ target.membership
    )
    # Squared, as a cell that gives four fifths of its vote to one type is nearly always right.
    labelled, votes = votes.sum(axis=1), matrices.normalize_rows(votes * votes)
    share, winner = matrices.reduce_rows(np.maximum, votes), np.full(votes.shape[0], -1)
    top = matrices.keep_entries(votes, votes.data == share[matrices.entry_rows(votes)])
    winner[matrices.entry_rows(top)] = top.indices
    # Neighbours err together, so a unanimous vote is not enough: the genes must agree as well.
    clusters = comparison.clusters(source)
    pairs = compare(comparison, clusters, target)
    by_cluster = probability.cluster_features(pairs.probability, pairs.genes, pairs.typical_z)
    features = {name: _at(one, clusters.labels.codes, winner) for name, one in by_cluster.items()}
    alignment = comparison.alignment(source, target.species)
    features["alignment"] = np.log(np.maximum(alignment, 0.01))
    return winner, share * np.minimum(1, labelled / MOSTLY_LABELLED), features


def _borne_out(
    comparison: Comparison, source: str, target: Types, winner: np.ndarray
) -> np.ndarray:
    """Whether the cells that got each cell's label, taken as one type, match that label's."""
    codes = pd.Categorical(np.where(winner < 0, np.nan, winner))
    match = compare(comparison, Types(source, comparison.cells(source), codes), target).match
    return _at(match, codes.codes, winner) > 0


def _at(values: np.ndarray, *codes: np.ndarray) -> np.ndarray:
    """Look values up by codes, and give 0 where a code is missing."""
    return values[codes] * (np.min(codes, axis=0) >= 0)


def _average(edges: csr_array, column: pd.Series, period: float | None) -> dict[str, np.ndarray]:
    if column.dtype.kind not in "iuf":
        raise InputError(f"period= needs numbers, but column {column.name!r} holds labels.")
    values = column.to_numpy(float, na_value=np.nan)
    known = np.isfinite(values)
    edges, values = edges[:, known].astype(float), values[known]
    totals = edges.sum(axis=1)

    def mean(of: np.ndarray) -> np.ndarray:
        return edges @ of / np.where(totals > 0, totals, np.nan)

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
