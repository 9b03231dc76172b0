"""Write the named cases of docs/benchmarks.md, and find cases in a folder.

Usage: python benchmarks/cases.py DATA OUT [NAME...]      (all but `large` by default)

DATA has a folder of atlases for each data set, and hits/ (see make_case.py).
"""

import subprocess
import sys
from pathlib import Path

import anndata as ad

WHOLE = "pancreas", "brain", "immune", "organs", "blood", "landscape", "cnidaria", "malaria"
# Each is a folder of DATA, then options of make_case.py.
CASES = {name: name for name in WHOLE} | {
    "orphans": "pancreas --drop mouse:alpha human:delta human:endothelial",
    "distant": "pancreas --keep-genes 0.15 --blur",
    "far": "pancreas --keep-genes 0.04 --blur",
    "skewed": "pancreas --thin human:beta human:ductal mouse:alpha mouse:delta mouse:endothelial",
    "lineage": "pancreas --only human:activated_stellate human:quiescent_stellate"
    " mouse:activated_stellate mouse:quiescent_stellate",
    "disjoint": "pancreas --only human:ductal human:alpha mouse:beta mouse:endothelial",
}
LARGE = {"large": "pancreas --cells 20000"}


def find(folder: Path, names: list[str]) -> list[Path]:
    """The cases with these names, or else all but `large`: the known ones first, in their order."""
    found = {path.parent.name for path in folder.glob("*/maps")} - set(LARGE)
    ordered = [name for name in CASES if name in found] + sorted(found - set(CASES))
    return [folder / name for name in names or ordered]


def read(case: Path) -> dict[str, ad.AnnData]:
    return {path.stem: ad.read_h5ad(path) for path in sorted(case.glob("*.h5ad"))}


def data_set(atlases: dict[str, ad.AnnData]) -> tuple:
    """What cases that were cut from the same atlases have in common: their species and genes."""
    return tuple((name, atlas.n_vars) for name, atlas in atlases.items())


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for name in sys.argv[3:] or CASES:
        atlases, *options = (CASES | LARGE)[name].split()
        script = Path(__file__).with_name("make_case.py")
        subprocess.run([sys.executable, script, data / atlases, out / name, *options], check=True)
