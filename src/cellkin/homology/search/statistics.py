"""Bit scores and E-values on BLAST's scale, for BLOSUM62 with gaps of 11 + length."""

import numpy as np
from scipy.special import ndtr

from cellkin.core.compute.matrices import Array

LAMBDA, K = 0.267, 0.041
# A chance alignment's length, its variance, and the covariance between the two sequences, each as
# a slope and an intercept in the score.
LENGTH, VARIANCE, COVARIANCE = (1.9, -26.6), (42.6, -903.3), (43.6, -928.1)


def bit_scores(scores: Array) -> Array:
    return (LAMBDA * scores - np.log(K)) / np.log(2)


def evalues(bits: Array, query_lengths: Array, subject_lengths: Array, total: float) -> Array:
    """Chance hits among `total` letters, with the finite-size correction of Park et al. 2012."""
    scores = (bits * np.log(2) + np.log(K)) / LAMBDA
    variance, covariance = (
        np.maximum(np.polyval(line, scores), 2 * line[0] / LAMBDA)
        for line in (VARIANCE, COVARIANCE)
    )
    area, both_fit = 1.0, 1.0
    for lengths in (query_lengths, subject_lengths):
        room = (lengths - np.polyval(LENGTH, scores)) / np.sqrt(variance)
        density = np.exp(-(room**2) / 2) / np.sqrt(2 * np.pi)
        area = area * np.sqrt(variance) * (room * ndtr(room) + density)
        both_fit = both_fit * ndtr(room)
    return (area + covariance * both_fit) * total / subject_lengths * np.exp2(-bits)
