"""triku's distance: each gene's neighbourhood sums against those of randomly drawn cells."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import map_ranges, simd_kernel
from cellkin.core.triku import expected, observed
from cellkin.core.triku.levels import Levels
from cellkin.core.triku.neighborhoods import Neighborhoods

MIN_CELLS = 6  # triku's; fewer cells make no distribution
GENES_PER_TASK = 1024


@dataclass(frozen=True)
class Distances:
    """A value for each gene. `distances` has a row for each seating of the cells."""

    n_cells: Array
    mean: Array
    distances: Array

    @classmethod
    def joined(cls, parts: list[Distances]) -> Distances:
        """Consecutive ranges of genes as one."""
        return cls(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))


def distances(expression: csr_array, graph: Neighborhoods) -> Distances:
    """Measure every gene. `expression` must have sorted indices."""
    arrays = matrices.parts(expression)

    def measure(columns: slice) -> Array:
        genes = Levels.of(arrays, columns, graph.draws[-1])
        lengths = expected.lengths(genes, graph) * (genes.n_cells >= MIN_CELLS)
        tallies, starts = observed.tallies(genes, graph, lengths)
        found = np.zeros((len(tallies), len(lengths)))
        for chosen, chances in expected.chances(genes, graph, lengths):
            for row, counts in zip(found, tallies, strict=True):
                _wasserstein(chances, chosen, counts, starts, genes.n_cells, row)
        return np.vstack([genes.n_cells, genes.total / expression.shape[0], found])

    table = np.hstack(map_ranges(measure, expression.shape[1], GENES_PER_TASK))
    return Distances(table[0], table[1], table[2:])


def distributions(values: csr_array, graph: Neighborhoods) -> tuple[Array, Array, Array]:
    """For a matrix of one gene: the possible sums, and their observed and expected shares."""
    gene = Levels.of(matrices.parts(values), slice(0, 1), graph.draws[-1])
    length = expected.lengths(gene, graph, tail=np.inf)
    chances = next(expected.chances(gene, graph, length))[1][0]
    shares = observed.tallies(gene, graph, length)[0][0, :-1] / gene.n_cells[0]
    return np.arange(len(chances)) * gene.step[0], shares, np.maximum(chances, 0)


@simd_kernel
def _wasserstein(
    expected: Array, genes: Array, counts: Array, offsets: Array, n_cells: Array, out: Array
) -> None:
    """The area between the two cumulative distributions, over the expected standard deviation."""
    for row in range(genes.size):
        gene, chances = genes[row], expected[row]
        tally, share = counts[offsets[gene] : offsets[gene + 1]], 1 / n_cells[gene]
        gap = area = mean = square = 0.0
        for total in range(chances.size):
            gap += chances[total] - tally[total] * share
            area += abs(gap)
            mean += chances[total] * total
            square += chances[total] * total * total
        variance = square - mean * mean
        out[gene] = (
            (area + tally[-1] * share) / np.sqrt(variance) if variance > 1e-9 * square else 0
        )
