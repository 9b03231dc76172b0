"""Time, memory and output against the number of species, with and without --reference.

Usage: python benchmarks/species.py CASE N... [-- MAP OPTIONS]      (a case of two species)

Each simulated species is 2,000 cells drawn from one of the case's atlases in turn, with thinned counts
and genes of its own name. Every pair of species gets hit tables of the size of the case's own.
"""

import re
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import cases
import numpy as np
from peers import CELLKIN, measure

import cellkin as ck

CELLS = 2000


def simulate(case: Path, count: int, folder: Path) -> list[str]:
    rng, atlases = np.random.default_rng(0), cases.read(case)
    hits = ck.homology.read(case / "maps", genes=atlases)
    ends = {hits[f"species_{end}"][0]: hits[f"gene_{end}"].astype(str) for end in "ab"}
    # Between two copies of one atlas, a gene's best homolog stands for it.
    best = hits.sort_values("bit_score").astype({"gene_a": str, "gene_b": str})
    first, second = ends
    twins = {
        first: ends[second].map(dict(zip(best["gene_b"], best["gene_a"], strict=True))),
        second: ends[first].map(dict(zip(best["gene_a"], best["gene_b"], strict=True))),
    }
    sources = {f"s{n:02}": list(ends)[n % 2] for n in range(count)}
    for name, source in sources.items():
        atlas = atlases[source][rng.integers(atlases[source].n_obs, size=CELLS)].copy()
        atlas.X.data[:] = rng.binomial(atlas.X.data.astype(int), 0.7)
        atlas.obs_names, atlas.var_names = np.arange(CELLS).astype(str), name + atlas.var_names
        atlas.write_h5ad(folder / f"{name}.h5ad")
    for a, b in combinations(sources, 2):
        other = twins[sources[b]] if sources[a] == sources[b] else ends[sources[b]]
        table = {a: a + ends[sources[a]], b: b + other, "bit_score": hits["bit_score"]}
        hits[[]].assign(**table).to_csv(folder / f"{a}-{b}.csv", index=False)
    return list(sources)


def run(names: list[str], folder: Path, options: list[str]) -> None:
    pairs = [
        pair for pair in combinations(names, 2) if "--reference" not in options or names[0] in pair
    ]
    given = [f"{name}={folder / name}.h5ad" for name in names]
    given += [f"--homology={a}:{b}={folder / a}-{b}.csv" for a, b in pairs]
    with tempfile.TemporaryDirectory() as out:
        found = measure([*CELLKIN, "map", *given, "--labels", "cell_type", "-o", out, *options])
        size = sum(path.stat().st_size for path in Path(out).glob("[!.]*.*")) / 1e6
    estimate = re.search(r"about ([\d.]+) GB", found.output)[1]
    print(
        f"{len(names)} species, {len(pairs)} pairs: {found.seconds:.0f} s, {found.peak_gb:.1f} GB",
        f"(estimated {estimate}), {size:.0f} MB of output, {found.stages}",
        flush=True,
    )


if __name__ == "__main__":
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    counts, options = list(map(int, sys.argv[2:split])), sys.argv[split + 1 :]
    with tempfile.TemporaryDirectory() as scratch:
        names = simulate(Path(sys.argv[1]), max(counts), Path(scratch))
        for reference in (["--reference", names[0]], []):
            for count in counts:
                run(names[:count], Path(scratch), options + reference)
