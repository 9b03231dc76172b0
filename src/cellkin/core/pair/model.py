"""What is learnt from two atlases that matches any placed cell of one to the other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.atlas.placement import Placement
from cellkin.core.compute import matrices
from cellkin.core.compute.products import heaviest_of_product, with_totals


@dataclass(frozen=True)
class PairModel:
    """The edges between two species' samples: from the first to the second, and back."""

    edges: tuple[csr_array, csr_array]
    k: int

    def edges_of(self, side: int, placed: Placement) -> csr_array:
        """Placed cells of one species by the other species' sample."""
        of_sample = self.edges[side]
        if placed.is_whole:
            return of_sample
        totals = placed.anchors @ matrices.reduce_rows(np.add, of_sample)
        # Each anchor has an equal say, or a firmly aligned type would draw in its neighbours.
        ends = heaviest_of_product(placed.anchors, matrices.normalize_rows(of_sample), self.k)
        return with_totals(ends, totals)
