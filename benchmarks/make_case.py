"""Write a case folder: one h5ad per species, and hit tables in the layout that SAMap reads.

Usage: python make_case.py ATLASES OUT [options]      (ATLASES is a folder such as data/pancreas)

Homology comes from a table `<a>_<b>.tsv.gz` of gene pairs beside the atlases, or else from --hits.
Options make the real data harder or larger; they combine, and --seed gives another draw.
"""

import argparse
from itertools import combinations
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

QUERY, SUBJECT, EVALUE, BITS = 0, 1, 10, 11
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


def choose_cells(
    truth: pd.Series, species: str, args: argparse.Namespace, rng: np.random.Generator
) -> np.ndarray:
    """Apply --only, --drop and --thin to one species."""
    only, drop, thin = (
        [word.split(":", 1)[1] for word in words if word.startswith(f"{species}:")]
        for words in (args.only, args.drop, args.thin)
    )
    keep = np.array((truth.isin(only) | (not only)) & ~truth.isin(drop))
    for name in thin:
        keep[rng.permutation(np.flatnonzero(truth == name))[args.thin_to :]] = False
    return keep


def hit_tables(a: str, b: str, args: argparse.Namespace) -> list[pd.DataFrame]:
    """BLAST's 12 columns, from a to b and back. Plain gene pairs all get the same score."""
    plain = args.atlases / f"{a}_{b}.tsv.gz"
    if not plain.exists():
        paths = args.hits / f"{a}_to_{b}.tsv.gz", args.hits / f"{b}_to_{a}.tsv.gz"
        return [pd.read_table(path, header=None, keep_default_na=False) for path in paths]
    pairs = pd.read_table(plain, dtype=str, keep_default_na=False)
    rest = {**dict.fromkeys(range(2, EVALUE), 0), EVALUE: 1e-20, BITS: 100}
    return [pd.DataFrame({QUERY: pairs[x], SUBJECT: pairs[y], **rest}) for x, y in ((a, b), (b, a))]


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
    types = {"nargs": "*", "default": [], "metavar": "SPECIES:TRUTH"}
    parser.add_argument("--drop", help="remove these types", **types)
    parser.add_argument("--only", help="keep only these types of the species named", **types)
    parser.add_argument("--thin", help="make these types rare", **types)
    parser.add_argument("--thin-to", type=int, default=15, help="cells left of a thinned type")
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
        atlas = atlas[choose_cells(atlas.obs["truth"], path.stem, args, rng)].copy()
        if args.cells:
            atlas = enlarge(atlas, args.cells, rng)
        # The older anndata that triku needs cannot write nullable strings back.
        with ad.settings.override(allow_write_nullable_strings=False):
            atlas.write_h5ad(args.out / path.name)

    for a, b in combinations([path.stem for path in paths], 2):
        names = f"{a}_to_{b}", f"{b}_to_{a}"
        folder = args.out / "maps" / f"{a}{b}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in zip(names, weaken(*hit_tables(a, b, args), args, rng), strict=True):
            table.to_csv(folder / f"{name}.txt", sep="\t", header=False, index=False)


if __name__ == "__main__":
    main()
