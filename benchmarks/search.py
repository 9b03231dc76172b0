"""Time `cellkin homology` beside DIAMOND --very-sensitive, both directions, and score its recall.

Usage: python benchmarks/search.py A=FASTA B=FASTA [--reference QUERIES.fa.gz BLASTP.tsv.gz]
                                   [--no-diamond] [--transcripts N]

--reference gives blastp's hits for some queries of A (see search_recall.py). --transcripts
replaces A by N simulated transcripts: mutated pieces of its proteins, between random UTRs.
"""

import argparse
import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
from Bio.Data.CodonTable import standard_dna_table
from Bio.Seq import reverse_complement
from Bio.SeqIO.FastaIO import SimpleFastaParser
from peers import CELLKIN, HERE, measure
from xopen import xopen

CODON = {letter: codon for codon, letter in standard_dna_table.forward_table.items()}


def simulate_transcripts(proteome: str, count: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    with xopen(proteome) as handle:
        proteins = [sequence for _, sequence in SimpleFastaParser(handle)]
    with gzip.open(path, "wt", compresslevel=1) as out:
        for number in range(count):
            protein = proteins[rng.integers(len(proteins))]
            start = rng.integers(len(protein) // 2 + 1)
            piece = protein[start : start + rng.integers(60, 500)]
            # Over half of a real assembly codes for nothing.
            coding = "".join(CODON.get(letter, "NNN") for letter in piece) * (rng.random() < 0.4)
            bases = rng.choice(
                np.frombuffer(b"ACGT", np.uint8), len(coding) + rng.integers(200, 1500)
            )
            kept = np.flatnonzero(rng.random(len(coding)) > 0.1)
            bases[100 + kept] = np.frombuffer(coding.encode(), np.uint8)[kept]
            text = bases.tobytes().decode()
            print(
                f">TRINITY_DN{number}_c0_g1_i1",
                reverse_complement(text) if number % 2 else text,
                sep="\n",
                file=out,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", nargs=2, type=lambda given: given.split("=", 1))
    parser.add_argument("--reference", nargs=2)
    parser.add_argument("--no-diamond", action="store_true")
    parser.add_argument("--transcripts", type=int)
    args = parser.parse_args()
    (a, first), (b, second) = args.sequences

    def show(name: str, seconds: float, peak_gb: float, hits: Path) -> None:
        command = [sys.executable, HERE / "search_recall.py", *(args.reference or ()), hits]
        recall = measure(command).output.strip() if args.reference else ""
        print(f"{name}: {seconds:.1f} s, {peak_gb:.2f} GB {recall}", flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        if args.transcripts:
            simulate_transcripts(first, args.transcripts, first := out / "transcripts.fa.gz")
        own = measure([*CELLKIN, "homology", f"{a}={first}", f"{b}={second}", "-o", out])
        show("cellkin", own.seconds, own.peak_gb, out / f"{a}{b}/{a}_to_{b}.txt")
        if not args.no_diamond:
            runs = []
            for queries, subjects in ((second, first), (first, second)):
                runs.append(measure(["diamond", "makedb", "--in", subjects, "-d", out / "db"]))
                options = ["--very-sensitive", "-k", "500", "-e", "1e-6", "-o", out / "diamond.tsv"]
                runs.append(
                    measure(["diamond", "blastp", "-q", queries, "-d", out / "db", *options])
                )
            seconds, peak_gb = sum(run.seconds for run in runs), max(run.peak_gb for run in runs)
            show("diamond", seconds, peak_gb, out / "diamond.tsv")


if __name__ == "__main__":
    main()
