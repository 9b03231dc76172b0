"""Run cellkin and its peers side by side on case folders: time per stage, peak memory and scores.

Usage: python benchmarks/compare.py CASE... [--peers samap seurat harmony] [--full] [-- MAP OPTIONS]

A case folder has one SPECIES.h5ad per species and BLAST tables in maps/ (see make_case.py). Atlases
with obs["truth"] are also scored (see score.py). Without --full, neither side makes a UMAP.
With it, both also find gene pairs for obs["cell_type"]; the peer's time for them is not in its total.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from peers import CELLKIN, HERE, Run, measure, python_of


def map_command(case: Path, out: Path, options: list[str]) -> list:
    atlases = [f"{path.stem}={path}" for path in sorted(case.glob("*.h5ad"))]
    return [*CELLKIN, "map", *atlases, "--homology", case / "maps", "-o", out, *options]


def show(name: str, run: Run, own: Run, case: Path, result: Path) -> None:
    line = f"  {name}: {run.seconds:.1f} s, {run.peak_gb:.2f} GB"
    if run is not own:
        line += f" ({run.seconds / own.seconds:.1f}x the time, {run.peak_gb / own.peak_gb:.1f}x the memory)"
    # Scored in a child process: a parent that grew would count toward later peaks.
    scores = measure([sys.executable, HERE / "score.py", case, result]).output.splitlines()[-1]
    print(
        line, f"    stages: {json.dumps(run.stages)}", f"    scores: {scores}", sep="\n", flush=True
    )


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument(
        "--peers", nargs="*", default=["samap"], choices=["samap", "seurat", "harmony"]
    )
    parser.add_argument(
        "--full", action="store_true", help="with UMAP, and all of cellkin's output"
    )
    args = parser.parse_args(sys.argv[1:split])
    options = sys.argv[split + 1 :] + ([] if args.full else ["--graph-only"])

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        measure([*CELLKIN, "demo", "-o", out / "demo"])  # fills numba's cache
        for case in args.cases:
            print(case.name)
            own = measure(map_command(case, out, options))
            show("cellkin", own, own, case, out / "result.h5ad")
            if args.full:
                print(
                    "   ",
                    measure(
                        [sys.executable, HERE / "gene_pairs.py", out / "result.h5ad", "cell_type"]
                    ).output.strip(),
                )
            for peer in args.peers:
                command = [python_of(peer), HERE / f"run_{peer}.py", case, out / "peer.h5ad"]
                run = measure(command + (["--umap"] if args.full else []))
                run = replace(run, seconds=run.seconds - run.stages.get("Gene pairs", 0))
                show(peer, run, own, case, out / "peer.h5ad")


if __name__ == "__main__":
    main()
