"""The public functions of `ck.homology`."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from cellkin.homology import frames
from cellkin.homology.catalog import Catalog, GeneNames
from cellkin.homology.sources import DEFAULT_EVALUE, Evidence, Homology, ReadOptions


def read(
    path: Homology, *, genes: Mapping[str, GeneNames] | None = None, evalue: float = DEFAULT_EVALUE
) -> pd.DataFrame:
    """Read homology from tables."""
    evidence = Evidence(path, list(genes or ()), ReadOptions(evalue))
    if genes is None:
        return frames.unsettled_frame(evidence.all_files())
    catalogs = {species: Catalog.of(species, names) for species, names in genes.items()}
    tables = [
        frames.settled_frame(evidence.settle(pair, catalogs), pair)
        for pair in combinations(catalogs.values(), 2)
    ]
    return pd.concat(tables, ignore_index=True)
