"""What is learnt from one atlas that places any cell of its species."""

from dataclasses import dataclass, replace

from cellkin.core.compute.blocks import Rows, multiply_blocks
from cellkin.core.compute.matrices import Array

PCS = 50  # all that the default learns; the paper's later ones are mostly noise


@dataclass(frozen=True)
class AtlasModel:
    """From log expression to the atlas's own PCs."""

    projection: Array  # genes by PCs: the loadings, with each gene's scale and weight folded in
    min_expression: float  # lower values count as 0, as they did in learning

    def coordinates(self, cells: Rows) -> Array:
        """Cells by PCs, not yet centred."""
        return multiply_blocks(cells, self.projection, above=self.min_expression)

    def through(self, genes: Array) -> AtlasModel:
        """The model that reads only the marked genes, for cells in which no others were measured."""
        return replace(self, projection=self.projection * genes[:, None])
