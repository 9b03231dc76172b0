"""The stretches of a transcript that may code for protein, on either strand."""

import re
from itertools import product

import numpy as np
from Bio.Data.CodonTable import unambiguous_dna_by_name

MIN_LENGTH = 20  # codons
ALWAYS_KEPT = 60  # a shorter stretch is kept only if it is half as long as the transcript's longest
TRANSCRIPTS_PER_BATCH = 5000

_BASES = "ACGTN\n"  # a base and its complement add up to 3
_BASE_CODES = np.full(256, 4, np.uint8)
_BASE_CODES[list(b"ACGTU\n")] = [0, 1, 2, 3, 3, 5]
_COMPLEMENT = np.array([3, 2, 1, 0, 4, 5], np.uint8)
_STRETCH = re.compile(rb"[A-Z]{%d,}" % MIN_LENGTH)


def _amino_acid(codon: str) -> str:
    code = unambiguous_dna_by_name["Standard"]
    if "\n" in codon or codon in code.stop_codons:
        return "*"
    return code.forward_table.get(codon, "X")


_CODONS = np.array([ord(_amino_acid("".join(c))) for c in product(_BASES, repeat=3)], np.uint8)


def open_frames(transcripts: list[str]) -> tuple[list[str], np.ndarray]:
    """Translate from stop to stop in all six frames. Also return the transcript of each protein."""
    proteins: list[str] = []
    owners = []
    for first in range(0, len(transcripts), TRANSCRIPTS_PER_BATCH):
        batch = transcripts[first : first + TRANSCRIPTS_PER_BATCH]
        found, owner = _six_frames(batch)
        lengths, longest = np.fromiter(map(len, found), int), np.zeros(len(batch), int)
        np.maximum.at(longest, owner, lengths)
        kept = np.flatnonzero(lengths >= np.minimum(ALWAYS_KEPT, longest[owner] / 2))
        proteins += [found[number].decode() for number in kept]
        owners.append(first + owner[kept])
    return proteins, np.concatenate(owners)


def _six_frames(transcripts: list[str]) -> tuple[list[bytes], np.ndarray]:
    forward = _BASE_CODES[np.frombuffer("\n".join(transcripts).encode("ascii"), np.uint8)]
    ends = np.cumsum([len(transcript) + 1 for transcript in transcripts])
    proteins, places = [], []
    for reverse, bases in enumerate((forward, _COMPLEMENT[forward[::-1]])):
        amino_acids = _CODONS[bases[:-2] * 36 + bases[1:-1] * 6 + bases[2:]]
        for frame in range(3):
            for stretch in _STRETCH.finditer(amino_acids[frame::3].tobytes()):
                place = frame + 3 * stretch.start()
                proteins.append(stretch[0])
                places.append(len(bases) - 1 - place if reverse else place)
    return proteins, np.searchsorted(ends, places, side="right")
