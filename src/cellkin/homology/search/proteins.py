"""Proteins as one array of letter codes, masked and corrected for their composition."""

from dataclasses import dataclass

import numpy as np
from Bio.Align import substitution_matrices

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import kernel

LETTERS = "ARNDCQEGHILKMFPSTWYV"
UNKNOWN, BOUNDARY = 20, 21
MARGIN = 128  # boundary letters at each end, so that windows need no bounds check
# Robinson and Robinson 1991, in per mille: the frequencies behind BLAST's statistics.
BACKGROUND = (
    np.array([78, 51, 45, 54, 19, 43, 63, 74, 22, 51, 90, 57, 22, 39, 52, 71, 58, 13, 32, 64]) / 998
)
UNGAPPED_LAMBDA, UNGAPPED_K = 0.3176, 0.134  # Karlin and Altschul's, for BLOSUM62

# SEG's window. It and the next three were set against blastp's hits.
ENTROPY_WINDOW, MIN_ENTROPY = 12, 1.7  # bits
BIAS_REACH, BIAS_SHARE = 200, 0.65
BIAS_PRIOR = 20  # letters of usual composition that steady a short window


def _blosum62() -> Array:
    table = substitution_matrices.load("BLOSUM62")
    scores = np.full((32, 32), -1, np.int8)
    scores[:UNKNOWN, :UNKNOWN] = [[table[a][b] for b in LETTERS] for a in LETTERS]
    scores[BOUNDARY], scores[:, BOUNDARY] = -100, -100
    return scores


SCORES = _blosum62()
_EXCESS = np.zeros(SCORES.shape)  # a column's letter against a row's, less its usual score
_EXCESS[:UNKNOWN, :UNKNOWN] = SCORES[:UNKNOWN, :UNKNOWN] - BACKGROUND @ SCORES[:UNKNOWN, :UNKNOWN]
CODES = np.full(256, UNKNOWN, np.uint8)
CODES[list(LETTERS.encode())] = range(UNKNOWN)
CODES[ord("U")], CODES[ord("O")], CODES[ord("\n")] = CODES[ord("C")], CODES[ord("K")], BOUNDARY


@dataclass(frozen=True)
class Proteins:
    """Protein `n` is `letters[starts[n] : starts[n + 1] - 1]`; a boundary letter follows it."""

    letters: Array
    bias: Array  # taken off every score at this position
    starts: Array

    @classmethod
    def of(cls, sequences: list[str]) -> Proteins:
        joined = "\n" * MARGIN + "\n".join(sequences) + "\n" * MARGIN
        letters = CODES[np.frombuffer(joined.encode("ascii"), np.uint8)]
        starts = np.cumsum([MARGIN, *(len(sequence) + 1 for sequence in sequences)])
        bias, masked = np.zeros(len(letters), np.int8), letters.copy()
        counts = np.arange(ENTROPY_WINDOW + 1) / ENTROPY_WINDOW
        _mask(letters, starts, -counts * np.log2(np.maximum(counts, 1e-9)), masked)
        _local_bias(masked, starts, _EXCESS, bias)
        return cls(masked, bias, starts)

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.letters, self.bias, self.starts


@kernel
def _mask(letters: Array, starts: Array, entropy_terms: Array, masked: Array) -> None:
    """Turn every window of low entropy into unknown letters."""
    counts = np.zeros(32, np.int64)
    for protein in range(starts.size - 1):
        first, entropy = starts[protein], 0.0
        counts.fill(0)
        for place in range(first, starts[protein + 1] - 1):
            if place - ENTROPY_WINDOW >= first:
                old = letters[place - ENTROPY_WINDOW]
                entropy += entropy_terms[counts[old] - 1] - entropy_terms[counts[old]]
                counts[old] -= 1
            new = letters[place]
            entropy += entropy_terms[counts[new] + 1] - entropy_terms[counts[new]]
            counts[new] += 1
            if place - first + 1 >= ENTROPY_WINDOW and entropy < MIN_ENTROPY:
                for inside in range(place + 1 - ENTROPY_WINDOW, place + 1):
                    masked[inside] = UNKNOWN


@kernel
def _local_bias(letters: Array, starts: Array, excess: Array, bias: Array) -> None:
    """How much better than usual each letter scores against those around it."""
    around = np.zeros(32)  # for each letter, its excess score against the window
    for protein in range(starts.size - 1):
        first, stop = starts[protein], starts[protein + 1] - 1
        around.fill(0)
        owed = 0.0  # scores are whole numbers, so each rounding is carried to the next letter
        for place in range(first - BIAS_REACH, stop):
            entering, leaving = place + BIAS_REACH, place - BIAS_REACH - 1
            new = excess[letters[entering] if entering < stop else UNKNOWN]
            old = excess[letters[leaving] if leaving >= first else UNKNOWN]
            for letter in range(around.size):
                around[letter] += new[letter] - old[letter]
            if place >= first:
                size = min(entering + 1, stop) - max(leaving + 1, first) + BIAS_PRIOR
                owed += (
                    BIAS_SHARE
                    * (around[letters[place]] - excess[letters[place], letters[place]])
                    / size
                )
                bias[place] = np.rint(owed)
                owed -= bias[place]
