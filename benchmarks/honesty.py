"""Does cellkin say so when it does not know? Verdicts, p-values and confidence on real atlases.

Usage: python benchmarks/honesty.py CASES [removals] [controls] [confidence] [batches]

CASES holds the case folders pancreas, orphans, distant, far, brain and malaria (see make_case.py).
"""

import sys
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from score import score_direction

import cellkin as ck

# Each shared type with its close relatives, as each atlas labels them.
STELLATE = ["activated_stellate", "quiescent_stellate"]
FAMILIES = {
    "pancreas": [
        {"human": names, "mouse": names}
        for names in (
            ["alpha"],
            ["beta"],
            ["delta"],
            ["gamma"],
            ["ductal"],
            ["endothelial"],
            ["macrophage"],
            STELLATE,
        )
    ],
    "brain": [
        {"human": ["astrocytes"], "mouse": ["astrocytes_ependymal"]},
        {"human": ["endothelial"], "mouse": ["endothelial-mural"]},
        {"human": ["microglia"], "mouse": ["microglia"]},
        {"human": ["oligodendrocytes", "OPC"], "mouse": ["oligodendrocytes"]},
        {
            "human": ["neurons", "fetal_quiescent", "fetal_replicating"],
            "mouse": ["interneurons", "pyramidal CA1", "pyramidal SS"],
        },
    ],
}
CASES = Path(sys.argv[1])


@cache
def load(case: str) -> tuple[dict[str, ad.AnnData], pd.DataFrame]:
    atlases = {path.stem: ad.read_h5ad(path) for path in sorted((CASES / case).glob("*.h5ad"))}
    return atlases, ck.homology.read(CASES / case / "maps", genes=atlases)


def removals() -> None:
    """Remove each shared type from one side. Its partner should be left without a counterpart."""
    partners, others = [], []
    for case, families in FAMILIES.items():
        atlases, homology = load(case)
        shared = set.intersection(*(set(atlas.obs["truth"].dropna()) for atlas in atlases.values()))
        for family in families:
            for side, other in (("human", "mouse"), ("mouse", "human")):
                kept = atlases[side][~atlases[side].obs["cell_type"].isin(family[side])]
                table = ck.tl.matches(ck.tl.align(atlases | {side: kept}, homology), "truth")
                left = table["type"].isin(kept.obs["truth"].dropna())
                table = table.assign(alone=table["verdict"] == "no counterpart")
                judged = table["type"].isin(shared) & (table["n_cells"] >= 10)
                partner, rest = (
                    table[judged & ~left & (table["species"] == other)],
                    table[judged & left],
                )
                partners += partner["alone"].to_list()
                others += rest["alone"].to_list()
                for row in pd.concat(
                    [partner[~partner["alone"]], rest[rest["alone"]]]
                ).itertuples():
                    print(
                        f"  without {side} {family[side][0]}: {row.species} {row.type}: {row.verdict}",
                        end="",
                    )
                    print(f" ({row.best_match}, {row.score:.2f})")
    print(
        f"no counterpart: {sum(partners)} of {len(partners)} partners, {sum(others)} of {len(others)} others"
    )


def controls() -> None:
    """Unrelated tissues, and homology that has been shuffled."""
    pancreas, homology = load("pancreas")
    tissues = {"human": pancreas["human"], "mouse": load("brain")[0]["mouse"]}
    print(
        ck.tl.matches(ck.tl.align(tissues, CASES / "pancreas/maps"), "cell_type")
        .round(3)
        .to_string()
    )
    for case in ("pancreas", "brain"):
        atlases, homology = load(case)
        for seed in range(5):
            genes = homology["gene_b"].unique()
            swap = dict(zip(genes, np.random.default_rng(seed).permutation(genes), strict=True))
            joint = ck.tl.align(atlases, homology.assign(gene_b=homology["gene_b"].map(swap)))
            print(
                f"{case}, shuffled: {ck.tl.matches(joint, 'cell_type')['n_matches'].sum()} matches,",
                f"p < 0.05: {(ck.tl.type_scores(joint, 'cell_type')['p_value'] < 0.05).mean():.1%} of pairs,",
                f"a counterpart for {ck.tl.transfer_labels(joint)['has_counterpart'].mean():.1%} of cells",
            )


def confidence() -> None:
    """How often a confident label is right, and how well pseudotime carries over."""
    for case in ("pancreas", "orphans", "distant", "far", "brain", "malaria"):
        atlases, homology = load(case)
        joint = ck.tl.align(atlases, homology)
        cells, truth = ck.tl.transfer_labels(joint, "truth"), joint.obs["truth"].to_numpy(object)
        shared = (
            joint.obs["truth"]
            .isin(set.intersection(*(set(a.obs["truth"].dropna()) for a in atlases.values())))
            .to_numpy()
        )
        sure = (cells["confidence"] > 0.9) & pd.notna(truth)
        right = (cells["predicted"] == truth)[sure].mean()
        print(f"{case}: {right:.1%} of {sure.sum()} right; covers {sure[shared].mean():.1%}")
        if "clock_pseudotime" in joint.obs:
            moved = ck.tl.transfer_labels(joint, "clock_pseudotime", period=2 * np.pi)["predicted"]
            turn = pd.Series(np.exp(1j * (moved - joint.obs["clock_pseudotime"].to_numpy())))
            # Each species' clock has its own zero.
            error = np.angle(turn / turn.groupby(cells["species"]).transform("mean"))
            print(f"  pseudotime: median error {np.nanmedian(abs(error)):.2f} radians")


def batches() -> None:
    """The real donors, a simulated strong batch effect, and a batch column that is the cell type."""
    for case in ("pancreas", "orphans", "distant"):
        atlases, homology = load(case)
        rng, human = np.random.default_rng(0), atlases["human"].copy()
        human.obs["kit"] = rng.random(human.n_obs) < 0.5
        factors = np.where(human.obs[["kit"]], np.exp(rng.normal(0, 1, human.n_vars)), 1)
        human.X = rng.poisson(human.X.toarray() * factors).astype(np.float32)
        for name, given, batch in (
            ("none", atlases, None),
            ("donors", atlases, "batch"),
            ("cell types", atlases, "cell_type"),
            ("simulated, uncorrected", atlases | {"human": human}, None),
            ("simulated, corrected", atlases | {"human": human}, {"human": "kit"}),
        ):
            joint = ck.tl.align(given, homology, batch=batch, graph_only=True)
            first = (joint.obs["species"] == "human").to_numpy()
            graph, truth = joint.obsp["connectivities"], joint.obs["truth"].astype(object)
            scores = [
                score_direction(graph[a][:, ~a], truth[a], truth[~a]) for a in (first, ~first)
            ]
            print(
                f"{case}, {name}:",
                pd.DataFrame(scores).mean().round(3).drop("unlabelled").to_dict(),
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ["removals", "controls", "confidence", "batches"]:
        globals()[part]()
