"""Run cellkin and its peers side by side on case folders: time per stage, peak memory and scores.

Usage: python benchmarks/compare.py CASE... [--peers samap seurat harmony] [--full] [--repeats N]
                                    [-- MAP OPTIONS]

A case folder has one SPECIES.h5ad per species and BLAST tables in maps/ (see make_case.py). Atlases
with obs["truth"] are also scored (see score.py). Without --full, neither side makes a UMAP.
With it, both also find gene pairs for obs["cell_type"]; the peer's time for them is not in its total.
With --repeats, the programs take turns, and the run of median time is shown.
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


def run_peer(peer: str, case: Path, result: Path, full: bool) -> Run:
    run = measure([python_of(peer), HERE / f"run_{peer}.py", case, result, *["--umap"] * full])
    return replace(run, seconds=run.seconds - run.stages.get("Gene pairs", 0))


def median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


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
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args(sys.argv[1:split])
    options = sys.argv[split + 1 :] + ([] if args.full else ["--graph-only"])

    with tempfile.TemporaryDirectory() as scratch:
        measure([*CELLKIN, "demo", "-o", scratch])  # fills numba's cache
        for case in args.cases:
            print(case.name)
            runs: dict[str, list[Run]] = {name: [] for name in ("cellkin", *args.peers)}
            for _ in range(args.repeats):
                out = Path(tempfile.mkdtemp(dir=scratch))  # a new one, so that no work is reused
                runs["cellkin"].append(measure(map_command(case, out, options)))
                for peer in args.peers:
                    runs[peer].append(run_peer(peer, case, out / f"{peer}.h5ad", args.full))
            own = median(runs["cellkin"])
            show("cellkin", own, own, case, out / "result.h5ad")
            if args.full:
                command = [sys.executable, HERE / "gene_pairs.py", out / "result.h5ad", "cell_type"]
                print("   ", measure(command).output.strip())
            for peer in args.peers:
                show(peer, median(runs[peer]), own, case, out / f"{peer}.h5ad")


if __name__ == "__main__":
    main()
