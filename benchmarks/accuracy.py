"""Map and score every case of a folder, and print one Markdown table.

Usage: python benchmarks/accuracy.py CASES [NAME...] [--half | --ablate | --sorted | --peer NAME]

cases.py writes the folder, and score.py explains the figures.

--half    also maps through samples of half the smaller atlas's cells.
--ablate  undoes each parameter of the default in turn. Its last row scores, on each data set, the
          variant that was best on the other data sets.
--sorted  maps each main type alone against the other, whole atlas, and gives the share of its cells
          that go to their own type.
--peer    scores samap, seurat or harmony instead, and the last two's embeddings (see embedding.py).
"""

import argparse
import logging
import tempfile
import time
from dataclasses import asdict, replace
from itertools import permutations
from pathlib import Path

import anndata as ad
import cases
import pandas as pd
from peers import HERE, measure, python_of
from score import score, score_direction

import cellkin as ck
from cellkin.core.parameters import DEFAULT, PAPER, PRESETS

FIGURES = ["accuracy", "balanced", "orphan_auroc"]
MAIN_TYPE, MIN_PARTNERS = 40, 10  # cells


def markdown(table: pd.DataFrame) -> str:
    cells = table.map(lambda value: "" if pd.isna(value) else f"{value:.3f}")
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def with_mean(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.mean().to_frame("mean").T])


def plain(folders: list[Path], half: bool) -> pd.DataFrame:
    rows = {}
    for case in folders:
        atlases, start = cases.read(case), time.perf_counter()
        joint = ck.tl.align(atlases, case / "maps", graph_only=True)
        row = {"seconds": time.perf_counter() - start}
        found = score(case, joint)
        rows[case.name] = {name: found.get(name) for name in FIGURES} | row
        if half:
            size = min(atlas.n_obs for atlas in atlases.values()) // 2
            size = max(size, ck.options.MIN_SAMPLE)
            found = score(
                case, ck.tl.align(atlases, case / "maps", sample_size=size, graph_only=True)
            )
            rows[case.name] |= {f"{name}, half": found.get(name) for name in FIGURES[:2]}
    return with_mean(pd.DataFrame(rows, dtype=float).T)


def ablate(folders: list[Path]) -> pd.DataFrame:
    changes = {key: value for key, value in asdict(PAPER).items() if value != getattr(DEFAULT, key)}
    variants = {"default": DEFAULT, "paper": PAPER}
    for key, value in (changes | {"iterations": 1, "features": "triku"}).items():
        variants[f"`{key}={value}`"] = replace(DEFAULT, **{key: value})
    PRESETS.update(variants)
    found, data_sets = {}, {}
    for case in folders:
        atlases = cases.read(case)
        homology = ck.homology.read(case / "maps", genes=atlases)
        data_sets[case.name] = cases.data_set(atlases)
        with tempfile.TemporaryDirectory() as cache:
            for name in variants:
                joint = ck.tl.align(atlases, homology, preset=name, graph_only=True, cache=cache)
                found[name, case.name] = score(case, joint)
    scores = pd.DataFrame(found).T.dropna(subset="accuracy")
    order = scores.index.unique(1)
    tables = [scores[name].unstack().loc[list(variants), order] for name in FIGURES[:2]]
    for case in tables[0]:
        others = [name for name in tables[0] if data_sets[name] != data_sets[case]]
        best = tables[0].loc[list(variants), others].mean(axis=1).idxmax() if others else "default"
        for table in tables:
            table.loc["best on the other data sets", case] = table.loc[best, case]
    return tables[0].assign(mean=tables[0].mean(axis=1), balanced=tables[1].mean(axis=1))


def sorted_types(folders: list[Path]) -> pd.DataFrame:
    shares = {}
    for case in folders:
        atlases = cases.read(case)
        homology = ck.homology.read(case / "maps", genes=atlases)
        for own, other in permutations(atlases, 2):
            sizes, there = (atlases[name].obs["truth"].value_counts() for name in (own, other))
            for name in sizes.index[sizes >= MAIN_TYPE].intersection(
                there.index[there >= MIN_PARTNERS]
            ):
                alone = atlases[own][atlases[own].obs["truth"] == name]
                joint = ck.tl.align({own: alone, other: atlases[other]}, homology, graph_only=True)
                first, truth = (
                    (joint.obs["species"] == own).to_numpy(),
                    joint.obs["truth"].astype(object),
                )
                edges = joint.obsp["stitched"][first][:, ~first]
                found = score_direction(edges, truth[first], truth[~first])
                shares[f"{case.name}: {own} {name}"] = found["accuracy"]
    return with_mean(pd.Series(shares).to_frame("accuracy"))


def of_peer(folders: list[Path], peer: str) -> pd.DataFrame:
    from embedding import score as score_embedding

    rows = {}
    for case in folders:
        with tempfile.TemporaryDirectory() as scratch:
            measure([python_of(peer), HERE / f"run_{peer}.py", case, f"{scratch}/peer.h5ad"])
            joint = ad.read_h5ad(f"{scratch}/peer.h5ad")
        rows[case.name] = {name: score(case, joint).get(name) for name in FIGURES}
        if "X_joint" in joint.obsm:
            truth = [one.obs["truth"].astype(object) for one in cases.read(case).values()]
            joint.obs["truth"] = pd.concat(truth).to_numpy()
            rows[case.name] |= dict(score_embedding(joint))
    return with_mean(pd.DataFrame(rows, dtype=float).T)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*")
    modes = parser.add_mutually_exclusive_group()
    for flag in ("--half", "--ablate", "--sorted"):
        modes.add_argument(flag, action="store_true")
    modes.add_argument("--peer", choices=["samap", "seurat", "harmony"])
    args = parser.parse_args()
    logging.getLogger("cellkin").setLevel(logging.ERROR)
    folders = cases.find(args.cases, args.names)
    if args.ablate:
        print(markdown(ablate(folders)))
    elif args.peer:
        print(markdown(of_peer(folders, args.peer)))
    else:
        print(markdown(sorted_types(folders) if args.sorted else plain(folders, args.half)))
