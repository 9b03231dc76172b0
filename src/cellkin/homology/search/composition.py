"""BLOSUM62 adjusted to the amino acids of one pair of proteins (Yu and Altschul 2005), as in blastp.

Two proteins that are both rich in some letter align well by chance, and two of unlike make-up align
badly although they are related. The adjusted scores are the nearest to BLOSUM62 under which each
protein's letters are as common in true alignments as they are in the protein.

The scores are rounded, so the sums keep a fixed order. With `simd_kernel`, freshly compiled code and
cached code can order them differently, and then disagree on a hit.
"""

import numpy as np

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import kernel
from cellkin.homology.search.proteins import BACKGROUND, SCORES, UNGAPPED_LAMBDA, UNKNOWN

SCALE = 8  # adjusted scores are whole numbers in eighths of BLOSUM62's unit
PRIOR = 20  # letters of usual composition that steady a short protein; blastp's number
INFORMATION = 0.44  # nats for each aligned pair of letters, as in BLOSUM62
ROUNDS, BALANCING_STEPS = 4, 3  # more move an alignment's score by under a bit
_USUAL = np.ascontiguousarray(SCORES[:UNKNOWN, :UNKNOWN], np.float32)
_LOWEST, _HIGHEST = int(_USUAL.min()), int(_USUAL.max())


@kernel
def shares(letters: Array) -> Array:
    """How common each amino acid is among the letters that are not masked."""
    counts = np.zeros(32)
    for letter in letters:
        counts[letter] += 1
    found = counts[:UNKNOWN] + PRIOR * BACKGROUND
    return (found / found.sum()).astype(np.float32)


@kernel
def adjust(first: Array, second: Array, table: Array) -> None:
    """Write the scores for these two proteins' shares into `table`, a row for each letter of `first`.

    Each round scales rows and columns of the odds to the shares, and then sharpens or flattens the
    odds toward the usual information.
    """
    odds, (rows, columns) = np.empty_like(_USUAL), np.ones((2, UNKNOWN), np.float32)
    used = sharpness = UNGAPPED_LAMBDA
    for _ in range(ROUNDS):
        used, powers = sharpness, np.exp(sharpness * np.arange(_LOWEST, _HIGHEST + 1))
        for a, b in np.ndindex(odds.shape):
            odds[a, b] = powers[SCORES[a, b] - _LOWEST]
        for _ in range(BALANCING_STEPS):
            _balance(odds, columns, second, rows)
            _balance(odds, rows, first, columns)
        row_logs, column_logs = np.log(rows), np.log(columns)
        by_column = np.zeros(UNKNOWN, np.float32)
        for a in range(UNKNOWN):
            for b in range(UNKNOWN):
                log_odds = used * _USUAL[a, b] + row_logs[a] + column_logs[b]
                by_column[b] += first[a] * rows[a] * odds[a, b] * log_odds
        information = (by_column * columns * second).sum()
        sharpness *= (INFORMATION / information) ** 0.45  # it grows about as the square
    for a in range(UNKNOWN):
        for b in range(UNKNOWN):
            log_odds = used * _USUAL[a, b] + row_logs[a] + column_logs[b]
            table[a, b] = np.rint(log_odds * (SCALE / UNGAPPED_LAMBDA))


@kernel
def _balance(odds: Array, theirs: Array, their_shares: Array, own: Array) -> None:
    """Give each letter the factor with which its odds average 1. The odds are symmetric."""
    totals = np.zeros(UNKNOWN, np.float32)
    for b in range(UNKNOWN):
        weight = theirs[b] * their_shares[b]
        for a in range(UNKNOWN):
            totals[a] += odds[b, a] * weight
    for a in range(UNKNOWN):
        own[a] = 1 / totals[a]
