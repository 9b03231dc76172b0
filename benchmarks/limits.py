"""Try each limit of docs/inputs.md from both sides, under a cap on memory and time.

Usage: python benchmarks/limits.py CASE [WORD...]

CASE has two species of over 10,000 cells, with obs["cell_type"]. Words choose among the trials.
"""

import gzip
import multiprocessing
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import anndata as ad
import numpy as np
from compare import map_command
from peers import CELLKIN, measure

CAP = ["timeout", "600", "prlimit", f"--as={12 * 10**9}"]


def packed(path: Path, pieces: Iterable[str]) -> Path:
    """Write gzip members one after the other. A piece that repeats is compressed once."""
    members: dict[str, bytes] = {}
    with path.open("wb") as handle:
        for piece in pieces:
            if piece not in members:
                members[piece] = gzip.compress(piece.encode(), 1)
            handle.write(members[piece])
    return path


def labelled(case: Path, out: Path, *counts: int) -> list:
    """Each species' cells, in the order of their types, cut into this many labels."""
    options = []
    for path, count in zip(sorted(case.glob("*.h5ad")), counts, strict=True):
        obs = ad.read_h5ad(path, backed="r").obs.sort_values("cell_type")
        obs["fine"] = np.arange(len(obs)) * count // len(obs)
        obs[["fine"]].to_csv(table := out / f"{path.stem}.csv")
        options += ["--obs", f"{path.stem}={table}"]
    return map_command(case, out, [*options, "--labels", "fine"])


def with_table(case: Path, out: Path, table: Path) -> list:
    return [
        table if part == case / "maps" else part
        for part in map_command(case, out, ["--graph-only"])
    ]


def one_group(case: Path, out: Path, size: int) -> list:
    atlases = (ad.read_h5ad(path, backed="r") for path in sorted(case.glob("*.h5ad")))
    a, b = (", ".join(atlas.var_names[:size]) for atlas in atlases)
    return with_table(case, out, packed(out / "t.gz", [f"Orthogroup\ta\tb\nOG0000000\t{a}\t{b}\n"]))


def searched(out: Path, pieces: Iterable[str]) -> list:
    fasta = packed(out / "a.fa.gz", pieces)
    return [*CELLKIN, "homology", f"a={fasta}", f"b={fasta}", "-o", out]


def protein(length: int) -> str:
    return f">p\n{''.join(np.random.default_rng(0).choice(list('ARNDCQEGHILKMFPSTWYV'), length))}\n"


TRIALS = {
    "10,000 labels": lambda case, out: labelled(case, out, 10_000, 20),
    "10,001 labels": lambda case, out: labelled(case, out, 10_001, 20),
    "30 million pairs of types": lambda case, out: labelled(case, out, 6000, 5000),
    "36 million pairs of types": lambda case, out: labelled(case, out, 6000, 6000),
    "A line of 10 billion characters": lambda case, out: with_table(
        case, out, packed(out / "t.gz", ["INS,Ins1\n" * 100, *["a" * 10**7] * 1000])
    ),
    "A record of 499,000 letters": lambda _, out: searched(out, [protein(499_000)]),
    "A record of 10 billion letters": lambda _, out: searched(
        out, [">chr1\n", *["ACGT" * 10**7] * 250]
    ),
    "A FASTA file of 10 billion letters": lambda _, out: searched(
        out, [protein(1000) * 10**4] * 1000
    ),
    "49 million gene pairs": lambda case, out: one_group(case, out, 7000),
    "64 million gene pairs": lambda case, out: one_group(case, out, 8000),
    "`--k 200`": lambda case, out: map_command(case, out, ["--graph-only", "--k", "200"]),
}


def command_of(name: str, case: Path, out: Path) -> list:
    return TRIALS[name](case, out)


def main(case: Path, words: list[str]) -> None:
    print("| Input | Outcome | Time | Peak memory |\n|---|---|---|---|")
    for name in TRIALS:
        if words and not any(word in name for word in words):
            continue
        # Inputs are made in a child process: a parent that grew would count toward the peak.
        with tempfile.TemporaryDirectory() as out, multiprocessing.Pool(1) as pool:
            run = measure([*CAP, *pool.apply(command_of, (name, case, Path(out)))], check=False)
        outcome = {0: "runs", 2: "refused"}.get(run.status, f"FAILS with status {run.status}")
        print(f"| {name} | {outcome} | {run.seconds:.1f} s | {run.peak_gb:.1f} GB |", flush=True)
        print(run.output.splitlines()[-1][:150] if run.status else run.stages, file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
