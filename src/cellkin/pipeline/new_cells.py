"""Reading new cells in the genes of a result, and placing them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cellkin.core.atlas.model import AtlasModel
from cellkin.core.atlas.new_cells import Cells, place_new_cells, sample_on
from cellkin.core.atlas.placement import Placement
from cellkin.errors import InputError
from cellkin.homology.formats.links import NameTable
from cellkin.homology.ids.catalog import Catalog, place_checked
from cellkin.io.atlas.counts import MIN_CELLS, Expression
from cellkin.io.atlas.reading import Atlas
from cellkin.progress import log

MUCH_MISSING = 0.2  # of the weight; atlases on two annotations of one genome lack less


@dataclass(frozen=True)
class Reference:
    """One species of a result, as far as placing needs it."""

    model: AtlasModel
    weights: np.ndarray  # of its genes
    sample: csr_array  # the log expression of the cells that the model was learnt on
    depths: np.ndarray  # of those cells


@dataclass(frozen=True)
class Projected:
    """New cells of one species."""

    obs: pd.DataFrame
    expression: Expression  # in the result's genes
    placement: Placement
    familiarity: np.ndarray  # of the placed cells
    missing: dict[str, float]

    def spread(self, of_placed: np.ndarray, fill: float = 0) -> np.ndarray:
        """With a row for the cells without counts too."""
        whole = np.full((len(self.obs), *of_placed.shape[1:]), fill, of_placed.dtype)
        whole[self.placement.cells] = of_placed
        return whole


def match_genes(atlas: Atlas, species: str, catalogs: Mapping[str, Catalog]) -> np.ndarray:
    """Each gene's place among the result's genes of this species, or -1."""
    names, catalog = NameTable(species, atlas.gene_names(), atlas.who), catalogs[species]
    return place_checked(names, catalog, catalogs.values())


def project_atlas(atlas: Atlas, places: np.ndarray, reference: Reference, seed: int) -> Projected:
    """Place an atlas's cells, by the genes that it shares with the reference."""
    if len(reference.depths) < MIN_CELLS:
        raise InputError(
            f"Only {len(reference.depths)} of the cells that this species was mapped by are left in "
            f"the result, so {atlas.who} cannot be placed. Project onto the whole result."
        )
    measured = np.isin(np.arange(len(reference.weights)), places)
    missing = _report_missing(atlas.who, measured, places, reference.weights)
    sample, total = sample_on(reference.sample, reference.depths, measured)
    expression = Expression(atlas.counts.as_genes(places, len(measured)), total)
    if not (total and len(expression.filled)):
        raise InputError(f"{atlas.who} and the result have no expressed gene in common.")
    new, weights = Cells(expression, expression.depths), reference.weights * measured
    placed = place_new_cells(reference.model.through(measured), weights, sample, new, seed)
    return Projected(atlas.obs, expression, *placed, missing)


def _report_missing(
    who: str, measured: np.ndarray, places: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    missing = {
        "missing_genes": float(np.mean(~measured)),
        "missing_weight": float(np.average(~measured, weights=weights**2 + 1e-12)),
        "unused_genes": float(np.mean(places < 0)),
    }
    (log.warning if missing["missing_weight"] > MUCH_MISSING else log.info)(
        "%s: %.1f%% of the result's genes are missing, with %.1f%% of their weight. %.1f%% of its own "
        "genes are not in the result, and are not used.",
        who,
        *(100 * share for share in missing.values()),
    )
    return missing
