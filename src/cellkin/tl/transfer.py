"""Carrying labels and numbers from the cells of one species to those of another."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import softmax

from cellkin import keys
from cellkin.core import matrices
from cellkin.core.stitching import cell_alignment
from cellkin.errors import InputError
from cellkin.tl.mapping import Joint, Labels, Mapping, Types, as_mapping
from cellkin.tl.scores import pair_scores
from cellkin.tl.significance import MAX_Q, has_null, likeness

MIN_ALIGNMENT = 0.2
MOSTLY_LABELLED = 0.5
CLEAR_Z = 7  # above this, homology is rich enough for small differences in z to count for more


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
    `confidence`, `alignment` and `has_counterpart`. For numbers there is `spread` too, the weighted
    standard deviation of the matches, and `confidence` compares it with that of all cells.
    """
    if period is not None and not 0 < period < np.inf:
        raise InputError(f"period must be a number above 0, not {period!r}.")
    mapping, tables = as_mapping(joint, labels), []
    for source, target in mapping.directions():
        if not mapping.is_annotated(target):
            continue
        edges = mapping.edges(source, target)
        alignment = cell_alignment(edges, mapping.k)
        values = mapping.joint.obs[mapping.columns[target]].iloc[mapping.cells(target)]
        if period is not None or (values.dtype.kind == "f" and (values.dropna() % 1).any()):
            found = _average(edges, values, period)
        else:
            found = _vote(mapping, edges, mapping.clusters(source), mapping.types[target])
        supported = _supported_share(mapping, edges, source, target)
        found["confidence"] = (
            found["confidence"] * supported * np.minimum(1, 2 * alignment / MIN_ALIGNMENT)
        )
        cells = mapping.joint.obs[keys.CELL].iloc[mapping.cells(source)].to_numpy(object)
        start = {"species": source, "cell": cells, "other_species": target}
        end = {
            "alignment": alignment,
            "has_counterpart": (alignment >= MIN_ALIGNMENT) & (supported > 0.5),
        }
        tables.append(pd.DataFrame(start | found | end))
    if not tables:
        raise InputError(f"No cell has a value in {sorted(set(mapping.columns.values()))}.")
    return pd.concat(tables, ignore_index=True)


def _vote(
    mapping: Mapping, edges: csr_array, clusters: Types, target: Types
) -> dict[str, np.ndarray]:
    votes = matrices.normalize_rows(edges) @ target.membership
    # Squared, as a cell that gives four fifths of its vote to one type is nearly always right.
    sharp = matrices.normalize_rows(votes * votes)
    share, winner = matrices.reduce_rows(np.maximum, sharp), np.zeros(sharp.shape[0], int)
    top = matrices.keep_entries(sharp, sharp.data == share[matrices.entry_rows(sharp)])
    winner[matrices.entry_rows(top)] = top.indices
    share = share * np.minimum(1, votes.sum(axis=1) / MOSTLY_LABELLED)
    voted = votes.sum(axis=1) > 0
    if has_null(mapping):
        # Neighbours err together, so a unanimous vote is not enough: the genes must tell the winner
        # from the other types as well.
        z_scores = likeness(mapping, clusters, target).z_scores
        sharpness = np.maximum(1, z_scores.max(axis=1, keepdims=True) / CLEAR_Z)
        odds = softmax(sharpness * z_scores, axis=1)
        share = share * odds[clusters.labels.codes, winner]
    return {
        "predicted": np.append(target.names, np.array(None))[np.where(voted, winner, -1)],
        "confidence": share,
    }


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


def _supported_share(mapping: Mapping, edges: csr_array, source: str, target: str) -> np.ndarray:
    """The share of each cell's weight that goes to clusters which are significantly like its own."""
    if not has_null(mapping):
        return np.ones(edges.shape[0])
    own, other = mapping.clusters(source), mapping.clusters(target)
    significant = (
        (pair_scores(mapping, own, other)["q_value"] < MAX_Q).to_numpy().reshape(len(own.names), -1)
    )
    along = significant[
        own.labels.codes[matrices.entry_rows(edges)], other.labels.codes[edges.indices]
    ]
    shares = matrices.normalize_rows(edges)
    return np.minimum(
        matrices.reduce_rows(np.add, matrices.with_values(shares, shares.data * along)), 1
    )
