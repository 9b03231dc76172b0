"""triku's distance: each gene's neighbourhood sums against those of randomly drawn cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy.sparse import csr_array

from cellkin.core import matrices
from cellkin.core.matrices import Array, Parts
from cellkin.core.threads import kernel, map_ranges, ranges, simd_kernel

MIN_CELLS = 6
MAX_LEVELS, MAX_SUM = 4096, 100_000  # whole counts are exact within both
LEVELS_TO_MAX, LEVELS_TO_MEAN = 24, 8  # other values are rounded at least this finely
TAIL = 25  # expected sums are followed until the chance of a larger one is under exp(-TAIL)
GENES_PER_TASK = 512
POINTS_PER_FFT = 2**17
FFT_LENGTHS = np.sort(np.outer(2 ** np.arange(2, 40), [2, 3]).ravel())


@dataclass(frozen=True)
class Distances:
    """A value for each gene. `distances` has a row for each graph."""

    n_cells: Array
    mean: Array
    distances: Array


def distances(
    expression: csr_array, graphs: Sequence[csr_array], extra_draws: int = 0
) -> Distances:
    """Measure every gene on graphs without loops, which give each cell equally many neighbours.

    `expression` must have sorted indices. triku 2.2.0 corresponds to `extra_draws=1`.
    """
    arrays, layout = matrices.parts(expression), Neighborhoods(graphs, extra_draws)

    def measure(genes: slice) -> Array:
        block = GeneBlock(arrays, genes, layout)
        found = np.zeros((len(graphs), len(block.step)))
        observed = [block.observed(graph) for graph in layout.graphs]
        for chosen, expected in block.expected():
            for row, counts in zip(found, observed, strict=True):
                _wasserstein(expected, chosen, counts, block.offsets, block.n_cells, row)
        return np.vstack([block.n_cells, block.total / expression.shape[0], found])

    table = np.hstack(map_ranges(measure, expression.shape[1], GENES_PER_TASK))
    return Distances(table[0], table[1], table[2:])


def distributions(values: csr_array, graph: csr_array) -> tuple[Array, Array, Array]:
    """For a matrix of one gene: the possible sums, and their observed and expected shares."""
    layout = Neighborhoods([graph], 0)
    block = GeneBlock(matrices.parts(values), slice(0, 1), layout, tail=np.inf)
    expected = next(block.expected())[1][0]
    observed = block.observed(layout.graphs[0])[:-1] / block.n_cells[0]
    return np.arange(len(expected)) * block.step[0], observed, np.maximum(expected, 0)


class Neighborhoods:
    """The graphs as kernels take them, and the different numbers of neighbours that cells have."""

    def __init__(self, graphs: Sequence[csr_array], extra_draws: int) -> None:
        self.graphs = [
            (graph.indptr.astype(np.int64), graph.indices.astype(np.uint32)) for graph in graphs
        ]
        self.draws, self.kind_of_cell = np.unique(
            np.diff(self.graphs[0][0]) + extra_draws, return_inverse=True
        )


class GeneBlock:
    """A range of genes, rounded once to whole levels, from which both distributions are built."""

    def __init__(
        self, arrays: Parts, genes: slice, layout: Neighborhoods, tail: float = TAIL
    ) -> None:
        self.layout, n_genes = layout, genes.stop - genes.start
        self.pointers, self.cells, values = _columns(*arrays, genes.start, n_genes)
        self.n_cells = np.diff(self.pointers)
        self.levels = np.empty(len(values), np.uint16)
        self.step, self.total, longest = np.zeros((3, n_genes))
        most = int(layout.draws[-1])
        max_level = max(LEVELS_TO_MAX, min(MAX_LEVELS, MAX_SUM // (most + 1)))
        n_all = len(layout.kind_of_cell)
        _round(
            self.pointers,
            values,
            max_level,
            most,
            n_all,
            float(tail),
            self.levels,
            self.step,
            self.total,
            longest,
        )
        self.lengths = FFT_LENGTHS[np.searchsorted(FFT_LENGTHS, longest + 1)] * (
            self.n_cells >= MIN_CELLS
        )
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths + 1)])

    def observed(self, graph: tuple[Array, Array]) -> Array:
        """For each gene, how many cells have each sum, and last how far the larger sums overshoot."""
        counts, dense = np.zeros(self.offsets[-1], np.int64), np.zeros(len(graph[0]), np.uint16)
        _count_sums(self.pointers, self.cells, self.levels, *graph, dense, self.offsets, counts)
        return counts

    def expected(self) -> Iterator[tuple[Array, Array]]:
        """Batches of genes of like length, with the chance of each sum."""
        layout = self.layout
        for length in np.unique(self.lengths[self.lengths > 0]):
            alike = np.flatnonzero(self.lengths == length)
            for batch in ranges(len(alike), max(1, POINTS_PER_FFT // length)):
                genes = alike[batch]
                shares, mixture = (
                    np.zeros((len(genes), length)),
                    np.zeros((len(genes), len(layout.draws))),
                )
                _tally(
                    self.pointers,
                    self.cells,
                    self.levels,
                    layout.kind_of_cell,
                    genes,
                    shares,
                    mixture,
                )
                spectra = scipy.fft.rfft(shares)
                expressing = self.n_cells[genes] / len(layout.kind_of_cell)
                _convolve(
                    spectra, expressing, layout.draws, mixture, np.empty((4, spectra.shape[1]))
                )
                yield genes, scipy.fft.irfft(spectra, length)


@kernel
def _columns(pointers: Array, genes: Array, values: Array, first: int, count: int) -> Parts:
    """A range of a sorted CSR matrix's columns as CSC, without stored zeros."""
    spans, starts = np.empty((pointers.size - 1, 2), np.int64), np.zeros(count + 2, np.int64)
    for cell in range(len(spans)):
        entry, end = pointers[cell], pointers[cell + 1]
        stop = end
        while entry < stop:
            middle = (entry + stop) >> 1
            entry, stop = (middle + 1, stop) if genes[middle] < first else (entry, middle)
        spans[cell, 0] = entry
        while entry < end and genes[np.uint64(entry)] < first + count:
            starts[np.uint64(genes[np.uint64(entry)] - first + 2)] += values[np.uint64(entry)] != 0
            entry += 1
        spans[cell, 1] = entry
    for gene in range(2, count + 2):
        starts[gene] += starts[gene - 1]
    cells, kept = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    for cell in range(len(spans)):
        for place in range(np.uint64(spans[cell, 0]), np.uint64(spans[cell, 1])):
            if values[place] != 0:
                column = np.uint64(genes[place] - first + 1)
                slot = np.uint64(starts[column])
                cells[slot], kept[slot] = cell, values[place]
                starts[column] += 1
    return starts[:-1], cells, kept


@simd_kernel
def _round(
    pointers: Array,
    values: Array,
    max_level: int,
    draws: int,
    n_cells: int,
    tail: float,
    levels: Array,
    steps: Array,
    totals: Array,
    longest: Array,
) -> None:
    """Round each gene to levels, and bound the sums that its expected distribution must cover."""
    counts = np.zeros(max_level + 1, np.int64)
    for gene in range(steps.size):
        own, rounded = (
            values[pointers[gene] : pointers[gene + 1]],
            levels[pointers[gene] : pointers[gene + 1]],
        )
        if not own.size:
            continue
        # The bits of positive floats sort as the floats do, and integer maxima are SIMD.
        bits, top_bits, total, fractional = own.view(np.int32), np.int32(0), 0.0, 0
        for entry in range(own.size):
            top_bits = max(top_bits, bits[entry])
            total += own[entry]
            fractional += own[entry] != np.rint(own[entry])
        top = np.float64(np.int32(top_bits).view(np.float32))
        step = min(top / LEVELS_TO_MAX, total / own.size / LEVELS_TO_MEAN) if fractional else 1.0
        steps[gene], totals[gene] = max(step, top / max_level), total
        scale = 1 / steps[gene]
        for entry in range(own.size):
            rounded[entry] = np.int32(own[entry] * scale + 0.5)
        highest = int(top * scale + 0.5)
        for level in rounded:
            counts[level] += 1
        bound = highest * (draws + 1.0)
        for sharpness in (0.5, 1.5, 4.0, 8.0):  # Chernoff's bound, at a few of its parameters
            growth, power, moment = np.exp(sharpness / highest), 1.0, 0.0
            for level in range(highest + 1):
                moment += counts[level] * power
                power *= growth
            exponent = np.log(moment / own.size) + draws * np.log(1 + (moment - own.size) / n_cells)
            bound = min(bound, (exponent + tail) * highest / sharpness)
        longest[gene] = max(bound, highest)
        counts[: highest + 1] = 0


@kernel
def _count_sums(
    pointers: Array,
    cells: Array,
    levels: Array,
    edge_pointers: Array,
    neighbors: Array,
    dense: Array,
    offsets: Array,
    counts: Array,
) -> None:
    for gene in range(pointers.size - 1):
        span, length = (
            slice(pointers[gene], pointers[gene + 1]),
            offsets[gene + 1] - offsets[gene] - 1,
        )
        own, own_levels, tally = (
            cells[span],
            levels[span],
            counts[offsets[gene] : offsets[gene + 1]],
        )
        for entry in range(own.size):
            dense[own[entry]] = own_levels[entry]
        for cell in own:
            total = np.int64(dense[cell])
            edge, stop = edge_pointers[cell], edge_pointers[cell + 1]
            # Four a pass, as lists this short spend much of their time on the loop itself.
            while edge + 4 <= stop:
                a, b = neighbors[np.uint64(edge)], neighbors[np.uint64(edge + 1)]
                c, d = neighbors[np.uint64(edge + 2)], neighbors[np.uint64(edge + 3)]
                total += np.int64(dense[a] + dense[b] + dense[c] + dense[d])
                edge += 4
            while edge < stop:
                total += dense[neighbors[np.uint64(edge)]]
                edge += 1
            if total < length:
                tally[total] += 1
            else:
                tally[length] += total - length
        for cell in own:
            dense[cell] = 0


@kernel
def _tally(
    pointers: Array,
    cells: Array,
    levels: Array,
    kinds: Array,
    genes: Array,
    shares: Array,
    mixture: Array,
) -> None:
    """Among each gene's expressing cells, the share at each level and with each number of neighbours."""
    for row in range(genes.size):
        span = slice(pointers[genes[row]], pointers[genes[row] + 1])
        share, own_shares, own_mixture = 1 / (span.stop - span.start), shares[row], mixture[row]
        for level in levels[span]:
            own_shares[level] += share
        if own_mixture.size == 1:
            own_mixture[0] = 1
        else:
            for cell in cells[span]:
                own_mixture[kinds[cell]] += share


@simd_kernel
def _convolve(
    spectra: Array, expressing: Array, draws: Array, mixture: Array, scratch: Array
) -> None:
    """Turn the spectrum of one non-zero draw into that of the whole sum, by Horner's rule."""
    real, imaginary, base_real, base_imaginary = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(spectra)):
        spectrum, share = spectra[row], expressing[row]
        real.fill(0)
        imaginary.fill(0)
        for kind in range(draws.size - 1, -1, -1):
            for n in range(spectrum.size):
                real[n] += mixture[row, kind]
                # One draw among all cells: zero, or else a non-zero draw.
                base_real[n], base_imaginary[n] = (
                    1 - share + share * spectrum[n].real,
                    share * spectrum[n].imag,
                )
            exponent = draws[kind] - (draws[kind - 1] if kind else 0)
            while exponent:
                if exponent & 1:
                    for n in range(spectrum.size):
                        a, b, c, d = real[n], imaginary[n], base_real[n], base_imaginary[n]
                        real[n], imaginary[n] = a * c - b * d, a * d + b * c
                exponent >>= 1
                for n in range(spectrum.size if exponent else 0):
                    c, d = base_real[n], base_imaginary[n]
                    base_real[n], base_imaginary[n] = c * c - d * d, 2 * c * d
        for n in range(spectrum.size):
            spectrum[n] *= complex(real[n], imaginary[n])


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
