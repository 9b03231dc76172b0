"""Proteomes and transcriptomes, read and checked."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from cellkin import account
from cellkin.errors import InputError
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.headers import header_fields
from cellkin.homology.search.reading_frames import open_frames
from cellkin.io.tables import text
from cellkin.options import listed

MAX_RECORD = 500_000  # titin's transcript, the longest known, has 110,000 bases
MAX_LETTERS = 3_000_000_000
SCAFFOLD = 50_000

_IGNORED = str.maketrans("", "", "-.0123456789\t\n ")  # gaps, and GenBank's numbering
_COMMENT, _NEXT_RECORD = re.compile(r"^[ \t]*[;#].*", re.MULTILINE), re.compile(r"\n[ \t]*>")
_NOT_A_LETTER = re.compile(r"[^A-Z*]")


@dataclass(frozen=True)
class Sequences:
    """The records of one file that hold a sequence."""

    species: str
    source: str
    names: pd.DataFrame
    sequences: list[str]
    nucleotide: bool

    @cached_property
    def name_table(self) -> NameTable:
        return NameTable(self.species, self.names, self.source)

    @cached_property
    def residues(self) -> np.ndarray:
        """Each record's length in amino acids."""
        return np.fromiter(map(len, self.sequences), float) / (3 if self.nucleotide else 1)

    @cached_property
    def proteins(self) -> tuple[list[str], np.ndarray]:
        """The proteins that the records are or may code for, and the record of each."""
        if self.nucleotide:
            return open_frames(self.sequences)
        return self.sequences, np.arange(len(self.sequences))

    @cached_property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        for name, sequence in zip(self.names["id"], self.sequences, strict=True):
            digest.update(f">{name}\n{sequence}\n".encode())
        return digest.hexdigest()


def read_fasta(paths: text.PathLike | Sequence[text.PathLike], species: str = "") -> Sequences:
    """Read the proteins or the transcripts of one or more files, and tell which they are."""
    files = [_read_file(path) for path in dict.fromkeys(listed(paths))]
    source = " and ".join(map(str, listed(paths)))
    if len(kinds := {nucleotide for *_, nucleotide in files}) != 1:
        raise InputError(f"{source} are not of one kind. Give only proteins, or only transcripts.")
    headers = [header for own, _, _ in files for header in own]
    sequences = [sequence for _, own, _ in files for sequence in own]
    return Sequences(species, source, header_fields(headers), sequences, kinds.pop())


def _read_file(path: text.PathLike) -> tuple[list[str], list[str], bool]:
    headers: list[str] = []
    sequences, n_records = [], 0
    for record in _records(path):
        header, _, lines = record.partition("\n")
        if ";" in lines or "#" in lines:
            lines = _COMMENT.sub("", lines)
        sequence, n_records = lines.upper().translate(_IGNORED).rstrip("*"), n_records + 1
        if odd := _NOT_A_LETTER.search(sequence):
            raise InputError(f"{path} has {odd[0]!r} in the sequence of {header[:60]!r}.")
        if len(sequence) > MAX_RECORD:
            raise _genome(path, f"a record has over {MAX_RECORD:,} letters")
        if sequence and not header.strip():
            raise InputError(f"{path} has a sequence without a name, after {len(headers)} others.")
        if sequence:
            headers.append(header.strip())
            sequences.append(sequence)
    if not sequences:
        raise InputError(f"{path} is empty: it holds no sequences.")
    spread = "".join(sequence[:1000] for sequence in sequences[:: 1 + len(sequences) // 1000])
    nucleotide = sum(map(spread.count, "ACGTUN")) > 0.9 * len(spread)
    lengths = np.fromiter(map(len, sequences), int)
    if nucleotide and 2 * lengths[lengths > SCAFFOLD].sum() > lengths.sum():
        raise _genome(path, f"most of its bases are in records of over {SCAFFOLD:,}")
    account.note(path, "records", n_records, {"empty": n_records - len(sequences)})
    return headers, sequences, nucleotide


def _records(path: text.PathLike) -> Iterator[str]:
    """Each record after its `>`, read in large pieces. A genome is refused within the first."""
    with text.open_text(path) as handle:
        pieces = iter(lambda: handle.read(2 * MAX_RECORD), "")
        rest = _COMMENT.sub("", next(pieces, "")).lstrip()
        if rest and not rest.startswith(">"):
            raise InputError(f"{path} is not FASTA: it starts with {rest[:40]!r}, not with '>'.")
        rest, total = rest[1:], len(rest)
        for piece in chain([""], pieces):
            *whole, rest = _NEXT_RECORD.split(rest + piece)
            if len(rest) > 2 * MAX_RECORD:
                raise _genome(path, f"a record has over {MAX_RECORD:,} letters")
            if (total := total + len(piece)) > MAX_LETTERS:
                raise _genome(path, f"it has over {MAX_LETTERS:,} letters")
            yield from whole
        yield rest


def _genome(path: text.PathLike, sign: str) -> InputError:
    return InputError(
        f"{path} looks like a genome: {sign}. Give the species' proteins or transcripts, such as "
        "Ensembl's pep.all or cdna.all file, or NCBI's protein.faa."
    )
