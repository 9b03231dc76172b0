"""Whether a gene would have been seen in a type, had it been on."""

import numpy as np
from scipy.special import bdtr

from cellkin.core.compute.matrices import Array

LEVEL_STEP = 0.5  # of a profile, so about 1.4-fold
MAX_OFF_SHARE, OFF_FRACTION = 0.1, 0.2  # "off" is in few cells, and far fewer than expected
# The test is against half the expected share, as a gene's level differs that much between donors.
MARGIN, MAX_P = 0.5, 0.001


def expected_shares(levels: Array, profile: Array, shares: Array) -> Array:
    """The share of a type's cells in which its genes of these levels are detected.

    It is read off the type's own genes, so it holds for any depth and protocol.
    """
    bins = (profile / LEVEL_STEP).astype(int)
    sizes = np.bincount(bins)
    known = np.flatnonzero(sizes)
    level, share = (np.bincount(bins, values)[known] / sizes[known] for values in (profile, shares))
    return np.interp(levels, level, share)


def shown_off(shares: Array, expected: Array, n_cells: int) -> Array:
    """Which genes are detected in so few of `n_cells` that they cannot be on as expected."""
    rare = shares <= np.minimum(MAX_OFF_SHARE, OFF_FRACTION * expected)
    return rare & (
        bdtr(np.rint(shares * n_cells).astype(int), int(n_cells), MARGIN * expected) < MAX_P
    )
