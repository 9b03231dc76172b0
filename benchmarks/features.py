"""Time every public function and command on case folders, as a Markdown table.

Usage: python benchmarks/features.py CASE...      (two species, with obs["cell_type"])

Functions are timed on their second call, with the result in memory, and commands as whole processes.
Last come the demo and the first case's graph with an empty numba cache, as after installing.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import pandas as pd
from compare import map_command
from peers import CELLKIN, measure

import cellkin as ck


def calls(case: Path, out: Path) -> dict[str, Callable[[], object]]:
    paths = sorted(case.glob("*.h5ad"))
    atlases = {path.stem: ad.read_h5ad(path) for path in paths}
    homology, atlas = ck.homology.read(case / "maps", genes=atlases), atlases[paths[0].stem]
    joint = ck.tl.align(atlases, homology, labels="cell_type")
    best = ck.tl.gene_pairs(joint).iloc[0]
    types = {best["species_a"]: best["type_a"], best["species_b"]: best["type_b"]}
    donors = "batch" if all("batch" in one.obs for one in atlases.values()) else None
    sets = {f"set {n}": atlas.var_names[n::300] for n in range(300)}
    tables = "type_scores matches transfer_labels markers gene_pairs divergent_genes paralog_substitutions"
    tables += " markers_without_homologs families type_triangles gene_triangles shared_expression programs"

    def drawn(
        draw: Callable[..., plt.Figure], *arguments: object, **options: object
    ) -> Callable[[], None]:
        return lambda: (draw(*arguments, **options).savefig(out / "figure.png"), plt.close())

    return {
        "homology.read": lambda: ck.homology.read(case / "maps", genes=atlases),
        "tl.align": lambda: ck.tl.align(atlases, homology),
        **{f"tl.{name}": lambda name=name: getattr(ck.tl, name)(joint) for name in tables.split()},
        "tl.species_differences": lambda: ck.tl.species_differences(joint, sample=donors),
        "tl.project": lambda: ck.tl.project(joint, {paths[0].stem: atlas}),
        "tl.enrichment": lambda: ck.tl.enrichment(joint, sets),
        "tl.homologs": lambda: ck.tl.homologs(joint, best["gene_a"]),
        "tl.transfer_expression": lambda: ck.tl.transfer_expression(joint, best["gene_a"]),
        "pp.triku": lambda: ck.pp.triku(atlas),
        "pp.sam": lambda: ck.pp.sam(atlas),
        **{
            f"pl.{name}": drawn(getattr(ck.pl, name), joint)
            for name in ("heatmap", "sankey", "umap", "families", "paralogs", "programs")
        },
        "pl.dotplot": drawn(ck.pl.dotplot, joint, types=types),
        "pl.gene_overlap": drawn(ck.pl.gene_overlap, joint, best["gene_a"], best["gene_b"]),
        "pl.trends": drawn(ck.pl.trends, joint, best["gene_a"], time="alignment"),
        "pl.enrichment": drawn(ck.pl.enrichment, ck.tl.enrichment(joint, sets)),
        "pl.triku_scores": drawn(ck.pl.triku_scores, atlas),
        "pl.triku_gene": drawn(ck.pl.triku_gene, atlas, best["gene_a"]),
        "report.write": lambda: ck.report.write(joint, out),
    }


def main(cases: list[Path]) -> None:
    seconds: dict[str, dict[str, float]] = {case.name: {} for case in cases}
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            out, own = Path(scratch) / case.name, seconds[case.name]
            own["cellkin map"] = measure(map_command(case, out, ["--labels", "cell_type"])).seconds
            own["cellkin report"] = measure(
                [*CELLKIN, "report", out / "result.h5ad", "-o", out]
            ).seconds
            new = f"{(atlas := min(case.glob('*.h5ad'))).stem}={atlas}"
            own["cellkin project"] = measure(
                [*CELLKIN, "project", out / "result.h5ad", new, "-o", out / "new"]
            ).seconds
            own["cellkin select"] = measure(
                [*CELLKIN, "select", atlas, "-o", out / "g.csv"]
            ).seconds
            for name, call in calls(case, out).items():
                for _ in range(2 if case == cases[0] else 1):
                    start = time.perf_counter()
                    call()
                    own[f"ck.{name}"] = time.perf_counter() - start
        print("| Seconds |", " | ".join(seconds), "|\n|---" + "|---" * len(cases) + "|")
        for name, row in pd.DataFrame(seconds).iterrows():
            print(f"| `{name}` |", " | ".join(f"{value:.2f}" for value in row), "|", flush=True)
        for name in ("demo", "graph"):
            os.environ["NUMBA_CACHE_DIR"] = f"{scratch}/numba-{name}"
            for state in ("first", "warm"):
                out = Path(scratch) / name / state
                command = (
                    [*CELLKIN, "demo", "-o", out]
                    if name == "demo"
                    else map_command(cases[0], out, ["--graph-only"])
                )
                print(f"{name}, {state}: {measure(command).seconds:.1f} s")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
