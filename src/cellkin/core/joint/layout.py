"""The UMAP of all species."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas.placement import Placement
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.umap import umap

JITTER = 0.05  # a tenth of UMAP's min_dist: a cell does not hide its anchor, and stays in its clump


def lay_out(
    sample_graph: csr_array, placed: Mapping[str, Placement], rng: np.random.Generator
) -> dict[str, Array]:
    """Lay the samples out by their stitched graph, and put every other cell beside them."""
    ends = np.cumsum([len(one.sampled) for one in placed.values()])
    parts = np.split(umap(sample_graph, rng), ends[:-1])
    return {
        name: beside_anchors(placed[name], own, rng)
        for name, own in zip(placed, parts, strict=True)
    }


def beside_anchors(placed: Placement, of_sample: Array, rng: np.random.Generator) -> Array:
    """Each cell's position, by its nearest anchor. A mean of several could fall between clumps."""
    jitter = rng.normal(0, JITTER, (len(placed.cells), of_sample.shape[1])).astype(np.float32)
    jitter[placed.sampled] = 0
    return placed.labels(of_sample) + jitter
