"""Save a small result as the tests' fixture of the current format version. Never redo an old one.

Usage: python scripts/make_format_fixture.py
"""

from pathlib import Path

import anndata as ad

import cellkin as ck
from cellkin.keys import FORMAT_VERSION

DATA = Path(__file__).parents[1] / "tests/data"

atlases = {}
for species in ("human", "mouse"):
    atlas = ad.read_h5ad(Path(ck.__file__).parent / f"demo/{species}.h5ad")
    cells = atlas.obs["cell_type"].isin(["alpha", "beta", "ductal", "endothelial"])
    atlases[species] = atlas[cells, atlas.var_names.str.upper().str.match("[GIKP]")][::5]
joint = ck.tl.align(atlases, DATA / "maps", labels="cell_type")
with ad.settings.override(allow_write_nullable_strings=False):
    joint.write_h5ad(DATA / f"result_v{FORMAT_VERSION}.h5ad", compression="gzip")
