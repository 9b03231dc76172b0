"""Cut the demo's atlases and proteomes, and the tests' hit tables, from the whole data.

Usage: python scripts/cut_demo.py DATA

DATA holds pancreas/{human,mouse}.h5ad, sequences/{human,mouse}.fa.gz and
hits/{human_to_mouse,mouse_to_human}.tsv.gz. src/cellkin/demo/README.md says where they are from.
"""

import gzip
import re
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import cellkin as ck

ROOT = Path(__file__).parents[1]
DEMO, TABLES = ROOT / "src/cellkin/demo", ROOT / "tests/data/maps/humanmouse"
CELLS_PER_TYPE = 90
GENES_BY_WEIGHT, GENES_BY_COUNTS = 2800, 900
HITS_PER_GENE = 6


def cut_cells(atlas: ad.AnnData) -> ad.AnnData:
    shuffled = atlas.obs.sample(frac=1, random_state=0)
    kept = shuffled.groupby("cell_type", observed=True).head(CELLS_PER_TYPE).index
    return atlas[atlas.obs_names.isin(kept)].copy()


def informative_genes(atlas: ad.AnnData) -> set[str]:
    """Chosen without labels: the genes that SAM weighs most, and the most expressed."""
    ck.pp.sam(weighed := atlas.copy())
    totals = pd.Series(np.asarray(atlas.X.sum(axis=0)).ravel(), atlas.var_names)
    weights = weighed.var["sam_weight"]
    return {*weights.nlargest(GENES_BY_WEIGHT).index, *totals.nlargest(GENES_BY_COUNTS).index}


def spelt_as_in_r(name: str) -> str:
    return name.replace("-", ".")


def write_proteins(source: Path, target: Path, genes: set[str]) -> None:
    with gzip.open(source, "rt") as handle:
        records = ("\n" + handle.read()).split("\n>")[1:]
    kept = []
    for record in records:
        header, _, sequence = record.partition("\n")
        if (gene := re.search(r"GN=(\S+)", header)) and spelt_as_in_r(gene[1]) in genes:
            kept.append(f">{header.split()[0]} {gene[0]}\n{''.join(sequence.split())}\n")
    target.write_bytes(gzip.compress("".join(kept).encode(), mtime=0))


def main(data: Path) -> None:
    species = ["human", "mouse"]
    atlases = {name: cut_cells(ad.read_h5ad(data / f"pancreas/{name}.h5ad")) for name in species}
    own = {name: set(map(spelt_as_in_r, informative_genes(atlases[name]))) for name in species}
    genes, hits = {}, {}
    for a, b in (species, species[::-1]):
        table = pd.read_table(data / f"hits/{a}_to_{b}.tsv.gz", header=None, keep_default_na=False)
        hits[a, b] = table = table.sort_values(11, ascending=False, kind="stable")
        best = table.drop_duplicates(0)
        genes[b] = own[b] | set(best[1][best[0].map(spelt_as_in_r).isin(own[a])].map(spelt_as_in_r))
    TABLES.mkdir(parents=True, exist_ok=True)
    for (a, b), table in hits.items():
        inside = table[0].map(spelt_as_in_r).isin(genes[a]) & table[1].map(spelt_as_in_r).isin(
            genes[b]
        )
        table = table[inside].groupby(0).head(HITS_PER_GENE).sort_index()
        text = table.to_csv(sep="\t", header=False, index=False)
        (TABLES / f"{a}_to_{b}.txt.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    for name, atlas in atlases.items():
        atlas = atlas[:, atlas.var_names.map(spelt_as_in_r).isin(genes[name])].copy()
        atlas.X, atlas.obs = atlas.X.astype(np.uint16), atlas.obs[["cell_type", "batch"]]
        with ad.settings.override(allow_write_nullable_strings=False):
            atlas.write_h5ad(DEMO / f"{name}.h5ad", compression="gzip", compression_opts=9)
        write_proteins(data / f"sequences/{name}.fa.gz", DEMO / f"{name}.fa.gz", genes[name])
        print(name, atlas.shape)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
