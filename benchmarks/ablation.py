"""Score the default preset with each of its refinements undone, as a Markdown table.

Usage: python benchmarks/ablation.py COLUMN=CASE[,CASE...]...

A column with several cases shows their mean. Each cell holds accuracy, balanced accuracy and, where
the case has orphans, orphan_ratio and orphan_auroc (see score.py).
"""

import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import anndata as ad
import pandas as pd
from score import score

import cellkin as ck
from cellkin.core.parameters import DEFAULT, PAPER, PRESETS

FIGURES = {"accuracy": ".3f", "balanced": ".3f", "orphan_ratio": ".2f", "orphan_auroc": ".2f"}


def main(columns: dict[str, str], scratch: Path) -> None:
    changes = {key: value for key, value in asdict(PAPER).items() if value != getattr(DEFAULT, key)}
    variants = {"default": DEFAULT, "paper": PAPER}
    for key, value in (changes | {"features": "triku"}).items():
        variants[f"`{key}={value}`"] = replace(DEFAULT, **{key: value})
    PRESETS.update(variants)
    rows = []
    for column, cases in columns.items():
        for case in map(Path, cases.split(",")):
            atlases = {path.stem: ad.read_h5ad(path) for path in sorted(case.glob("*.h5ad"))}
            homology = ck.homology.read(case / "maps", genes=atlases)
            for name in variants:
                joint = ck.tl.align(
                    atlases, homology, preset=name, graph_only=True, cache=scratch / name
                )
                rows.append({"variant": name, "column": column, **score(case, joint)})
    means = pd.DataFrame(rows).groupby(["variant", "column"]).mean()
    print("| |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for name in variants:
        cells = (means.loc[name, column].dropna() for column in columns)
        texts = (
            " ".join(format(c[key], form) for key, form in FIGURES.items() if key in c)
            for c in cells
        )
        print(f"| {name} |", " | ".join(texts), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(dict(argument.split("=", 1) for argument in sys.argv[1:]), Path(folder))
