"""Write a case folder: one h5ad per species, and hit tables in the layout that SAMap reads.

Usage: python make_case.py ATLASES OUT [options]      (ATLASES is a folder such as data/pancreas)

Options make the real data harder or larger; they combine, and --seed gives another draw.
"""

import argparse
from itertools import combinations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

QUERY, SUBJECT, BITS = 0, 1, 11
CELLS_PER_BLEND = 8


def enlarge(atlas: ad.AnnData, n_cells: int, rng: np.random.Generator) -> ad.AnnData:
    """Draw counts from random blends of real cells of one type. For time and memory only."""
    types = atlas.obs["cell_type"].cat.codes.to_numpy()
    members = [np.flatnonzero(types == code) for code in range(types.max() + 1)]
    seeds = rng.integers(atlas.n_obs, size=n_cells)
    blocks = []
    for chunk in np.array_split(seeds, max(1, n_cells // 2000)):
        sources = np.array([rng.choice(members[types[cell]], CELLS_PER_BLEND) for cell in chunk])
        shares = rng.dirichlet(np.ones(CELLS_PER_BLEND), len(chunk))
        rows = np.arange(len(chunk)).repeat(CELLS_PER_BLEND)
        blend = sparse.csr_matrix(
            (shares.ravel(), (rows, sources.ravel())), (len(chunk), len(types))
        )
        block = blend @ atlas.X
        block.data = rng.poisson(block.data).astype(np.float32)
        block.eliminate_zeros()
        blocks.append(block.astype(np.float32).sorted_indices())
    obs = atlas.obs.iloc[seeds].copy()
    obs.index = [f"{name}.{number}" for number, name in enumerate(obs.index)]
    return ad.AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=atlas.var)


def weaken(
    forward: pd.DataFrame, back: pd.DataFrame, args: argparse.Namespace, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Imitate distant species: fewer homologs, and no telling an ortholog from its paralogs."""
    genes = forward[SUBJECT].unique()
    forward = forward[forward[SUBJECT].isin(genes[rng.random(len(genes)) < args.keep_genes])]
    if args.blur:
        forward = forward.assign(bits=rng.uniform(60, 200, len(forward)).round(1))
        forward[BITS] = forward.pop("bits")
        back = forward.rename(columns={QUERY: SUBJECT, SUBJECT: QUERY}).sort_index(axis=1)
    return forward, back[back[QUERY].isin(forward[SUBJECT])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlases", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--hits", type=Path, help="A_to_B.tsv.gz files; default: ATLASES/../hits")
    parser.add_argument("--drop", nargs="*", default=[], metavar="SPECIES:TRUTH")
    parser.add_argument("--keep-genes", type=float, default=1, help="share of genes with hits")
    parser.add_argument("--blur", action="store_true", help="replace bit scores by random ones")
    parser.add_argument("--cells", type=int, help="simulate this many cells per species")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.hits = args.hits or args.atlases.parent / "hits"
    rng = np.random.default_rng(args.seed)

    args.out.mkdir(parents=True, exist_ok=True)
    paths = sorted(args.atlases.glob("*.h5ad"))
    for path in paths:
        atlas = ad.read_h5ad(path)
        dropped = [d.split(":", 1)[1] for d in args.drop if d.startswith(f"{path.stem}:")]
        atlas = atlas[~atlas.obs["truth"].isin(dropped)].copy()
        if args.cells:
            atlas = enlarge(atlas, args.cells, rng)
        # The older anndata that triku needs cannot write nullable strings back.
        with ad.settings.override(allow_write_nullable_strings=False):
            atlas.write_h5ad(args.out / path.name)

    for a, b in combinations([path.stem for path in paths], 2):
        names = f"{a}_to_{b}", f"{b}_to_{a}"
        forward, back = (
            pd.read_table(args.hits / f"{name}.tsv.gz", header=None, keep_default_na=False)
            for name in names
        )
        folder = args.out / "maps" / f"{a}{b}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in zip(names, weaken(forward, back, args, rng), strict=True):
            table.to_csv(folder / f"{name}.txt", sep="\t", header=False, index=False)


if __name__ == "__main__":
    main()
