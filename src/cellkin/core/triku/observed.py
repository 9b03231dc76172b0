"""The sums of each expressing cell and its neighbours, for a SIMD vector of genes at a time."""

import numpy as np

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.simd import BYTES, aligned, load, plus, store, widen
from cellkin.core.compute.threads import kernel
from cellkin.core.triku.levels import Levels
from cellkin.core.triku.neighborhoods import Neighborhoods


def tallies(genes: Levels, graph: Neighborhoods, lengths: Array) -> tuple[Array, Array]:
    """For each seating and gene, how many cells have each sum under the gene's length, and then
    how far the other sums overshoot it in all. Also return where each gene's tally starts."""
    starts = np.concatenate([[0], np.cumsum(lengths + 1)])
    counts = np.zeros((len(graph.seatings), starts[-1]), np.int64)
    n_nodes = len(graph.kind_of_cell)
    table, sums = aligned(n_nodes * BYTES, np.uint8), aligned(2 * n_nodes * BYTES, np.uint8)
    columns, edges = (genes.pointers, genes.cells, genes.levels), (graph.pointers, graph.neighbors)
    # Nearly every gene's levels fit in a byte, and twice as many of those fit in a vector.
    small = (genes.highest < 2**8) & (genes.highest * (graph.draws[-1] + 1) < 2**16)
    for fitting, level, total in ((small, np.uint8, np.uint16), (~small, np.uint16, np.uint32)):
        # Rare genes go together, as a node that expresses none of a vector's genes is skipped.
        chosen = np.flatnonzero(fitting & (lengths > 0))
        chosen = chosen[np.argsort(-genes.n_cells[chosen], kind="stable")]
        for nodes, own in zip(graph.seatings, counts, strict=True):
            if len(chosen):
                _tally(
                    columns, chosen, nodes, edges, table.view(level), sums.view(total), starts, own
                )
    return counts, starts


@kernel
def _tally(
    columns: tuple,
    chosen: Array,
    nodes: Array,
    edges: tuple,
    table: Array,
    sums: Array,
    starts: Array,
    counts: Array,
) -> None:
    """`table` and `sums` are room for a vector for each node."""
    (pointers, cells, levels), (edge_pointers, neighbors) = columns, edges
    lanes, expresses = BYTES // table.itemsize, np.zeros(nodes.size, np.uint8)
    for first in range(0, chosen.size, lanes):
        genes = chosen[first : first + lanes]
        table.fill(0)
        for lane, gene in enumerate(genes):
            for entry in range(np.uint64(pointers[gene]), np.uint64(pointers[gene + 1])):
                node = np.uint64(nodes[cells[entry]])
                table[np.uint64(np.int64(node) * lanes + lane)], expresses[node] = levels[entry], 1
        for place in range(nodes.size):
            if expresses[place]:
                total = widen(load(table, place * lanes))
                for edge in range(
                    np.uint64(edge_pointers[place]), np.uint64(edge_pointers[place + 1])
                ):
                    total = plus(total, widen(load(table, np.int64(neighbors[edge]) * lanes)))
                store(sums, place * lanes, total)
                expresses[place] = 0
        for lane, gene in enumerate(genes):
            tally, length = (
                counts[starts[gene] : starts[gene + 1]],
                starts[gene + 1] - starts[gene] - 1,
            )
            for cell in cells[pointers[gene] : pointers[gene + 1]]:
                found = sums[np.uint64(nodes[cell] * lanes + lane)]
                if found < length:
                    tally[found] += 1
                else:
                    tally[length] += found - length
