"""Searching with DIAMOND, MMseqs2 or BLAST from PATH."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from cellkin.core.compute.threads import thread_count
from cellkin.errors import InputError, unknown
from cellkin.homology.formats.fasta import Sequences
from cellkin.homology.formats.links import best_per_pair

BUILTIN = "builtin"
MAX_TARGETS = "500"

_BASES = str.maketrans(dict.fromkeys(set(ascii_uppercase + "*") - set("ACGT"), "N") | {"U": "T"})
_AMINO_ACIDS = str.maketrans("UOJ*", "CKXX")
Commands = list[list[str]]


def _blast(query_is_dna: bool, subject_is_dna: bool, evalue: str, threads: str) -> Commands:
    program = [["blastp", "tblastn"], ["blastx", "tblastx"]][query_is_dna][subject_is_dna]
    kind = "nucl" if subject_is_dna else "prot"
    search = (
        f"{program} -query query.fa -db db -out hits.tsv -evalue {evalue} -num_threads {threads}"
    )
    return [
        f"makeblastdb -in subject.fa -dbtype {kind} -out db".split(),
        [
            *search.split(),
            "-max_target_seqs",
            MAX_TARGETS,
            "-outfmt",
            "6 qseqid sseqid evalue bitscore",
        ],
    ]


def _diamond(query_is_dna: bool, subject_is_dna: bool, evalue: str, threads: str) -> Commands:
    return [
        f"diamond makedb --in subject.fa -d db -p {threads}".split(),
        f"diamond {'blastx' if query_is_dna else 'blastp'} -q query.fa -d db -o hits.tsv -p {threads} "
        f"--very-sensitive -k {MAX_TARGETS} -e {evalue} "
        "--outfmt 6 qseqid sseqid evalue bitscore".split(),
    ]


def _mmseqs(query_is_dna: bool, subject_is_dna: bool, evalue: str, threads: str) -> Commands:
    # Between two sets of transcripts, MMseqs2 must be told to translate them.
    translate = "--search-type 2" if query_is_dna and subject_is_dna else ""
    return [
        f"mmseqs easy-search query.fa subject.fa hits.tsv work -s 7.5 --max-seqs {MAX_TARGETS} -e {evalue} "
        f"--threads {threads} --format-output query,target,evalue,bits {translate}".split()
    ]


@dataclass(frozen=True)
class Engine:
    commands: Callable[[bool, bool, str, str], Commands]
    version: str  # the command that prints it
    debian: str
    bioconda: str
    takes_dna_subjects: bool = True

    @property
    def install(self) -> str:
        return (
            f"Install it with `apt install {self.debian}` or `conda install -c bioconda "
            f"{self.bioconda}`, or use --engine builtin."
        )


ENGINES = {
    "diamond": Engine(
        _diamond, "diamond version", "diamond-aligner", "diamond", takes_dna_subjects=False
    ),
    "mmseqs": Engine(_mmseqs, "mmseqs version", "mmseqs2", "mmseqs2"),
    "blast": Engine(_blast, "blastp -version", "ncbi-blast+", "blast"),
}


def check_engine(name: str) -> None:
    """Stop unless the engine is known and its programs are on PATH."""
    if name == BUILTIN:
        return
    if name not in ENGINES:
        raise unknown("engine", name, [BUILTIN, *ENGINES])
    for program, *_ in ENGINES[name].commands(False, False, "1", "1"):
        if not shutil.which(program):
            raise InputError(f"The program {program!r} is not on PATH. {ENGINES[name].install}")


def version(name: str) -> str:
    """What an outside program says of its version."""
    return "" if name == BUILTIN else _run(ENGINES[name].version.split(), None, ENGINES[name])


def search_one_way(
    name: str, queries: Sequences, subjects: Sequences, evalue: float
) -> pd.DataFrame:
    """Each pair's best hit, by record number."""
    engine = ENGINES[name]
    as_dna = subjects.nucleotide and engine.takes_dna_subjects
    targets, owners = (
        (subjects.sequences, np.arange(len(subjects.sequences))) if as_dna else subjects.proteins
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The programs see numbers for names, as each rewrites real ids in its own way.
        for file, sequences, is_dna in (
            ("query.fa", queries.sequences, queries.nucleotide),
            ("subject.fa", targets, as_dna),
        ):
            with (folder / file).open("w") as handle:
                handle.writelines(
                    f">s{n}\n{_clean(one, is_dna)}\n" for n, one in enumerate(sequences)
                )
        for command in engine.commands(
            queries.nucleotide, as_dna, f"{evalue:g}", str(thread_count())
        ):
            _run(command, folder, engine)
        hits = pd.read_table(
            folder / "hits.tsv", names=["a", "b", "evalue", "bit_score"], dtype={"a": str, "b": str}
        )
    rows = {end: hits[end].str[1:].to_numpy(np.int64) for end in "ab"}
    hits = hits.assign(a=rows["a"], b=owners[rows["b"]]).astype(
        {"evalue": float, "bit_score": float}
    )
    return best_per_pair(hits[hits["evalue"] < evalue])


def _clean(sequence: str, is_dna: bool) -> str:
    """Only letters that every program takes. DIAMOND would take a peptide such as GTGG for DNA."""
    if is_dna:
        return sequence.translate(_BASES)
    return sequence.translate(_AMINO_ACIDS) if sequence.strip("ACGTN") else "X"


def _run(command: list[str], folder: Path | None, engine: Engine) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise InputError(f"{command[0]} cannot be run: {error}. {engine.install}") from error
    if done.returncode:
        said = "\n".join((done.stdout + done.stderr).strip().splitlines()[-15:])
        raise InputError(f"{command[0]} failed with status {done.returncode}:\n{said}")
    return done.stdout
