"""Time all gene pairs of a saved result, and measure the memory that they add.

Usage: python benchmarks/gene_pairs.py RESULT.h5ad COLUMN      (compare.py --full calls this)
"""

import resource
import sys
import time

import anndata as ad

import cellkin as ck


def peak_gb() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024)
        / 1e9
    )


gene_pairs, joint = ck.tl.gene_pairs, ad.read_h5ad(sys.argv[1], backed="r")
before, start = peak_gb(), time.perf_counter()
pairs = gene_pairs(joint, sys.argv[2])
print(
    f"{len(pairs)} gene pairs in {time.perf_counter() - start:.2f} s and {peak_gb() - before:.2f} GB more"
)
