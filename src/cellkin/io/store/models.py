"""Where a result keeps its models.

They lie along its cells and genes, so they stay right when the user drops some. A PairModel is the
stitched graph's edges among the cells of `obsm["in_sample"]`, and takes no room of its own.
"""

from collections.abc import Sequence

import anndata as ad
import numpy as np

from cellkin import keys
from cellkin.core.atlas.model import PCS, AtlasModel
from cellkin.errors import InputError


def save_atlas_models(joint: ad.AnnData, models: Sequence[AtlasModel]) -> None:
    """Store each species' model, in the order of the result's genes."""
    joint.varm[keys.PROJECTION] = np.vstack(
        [np.pad(one.projection, ((0, 0), (0, PCS - one.projection.shape[1]))) for one in models]
    )


def check_has_models(joint: ad.AnnData) -> None:
    if keys.PROJECTION not in joint.varm or keys.IN_SAMPLE not in joint.obsm:
        raise InputError(
            "This result does not hold what was learnt from its atlases: results of format 1 never "
            "do. Map again with this version of cellkin, and project onto the new result."
        )


def atlas_model(joint: ad.AnnData, genes: np.ndarray) -> AtlasModel:
    """The model of the species that has these genes."""
    floor = float(joint.uns[keys.RUN]["parameters"]["min_expression"])
    return AtlasModel(np.asarray(joint.varm[keys.PROJECTION])[genes], floor)


def sample_places(joint: ad.AnnData, cells: np.ndarray) -> np.ndarray:
    """The places, among these cells, of those that the models were learnt on."""
    return np.flatnonzero(np.asarray(joint.obsm[keys.IN_SAMPLE])[cells, 0])
