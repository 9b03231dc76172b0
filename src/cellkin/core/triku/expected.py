"""The sums that randomly drawn neighbours would give: a convolution power, taken by FFT."""

from collections.abc import Iterator

import numpy as np
import scipy.fft

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.threads import kernel, ranges, simd_kernel
from cellkin.core.triku.levels import Levels
from cellkin.core.triku.neighborhoods import Neighborhoods

TAIL = 25  # sums are followed until the chance of a larger one is under exp(-TAIL)
POINTS_PER_FFT = 2**17
FFT_LENGTHS = np.sort(np.outer(2 ** np.arange(2, 40), [2, 3]).ravel())


def lengths(genes: Levels, graph: Neighborhoods, tail: float = TAIL) -> Array:
    """How many sums, from 0 up, each gene's distribution must cover."""
    largest = np.zeros(len(genes.step))
    histograms = genes.histograms, genes.histogram_starts
    _bound(*histograms, graph.draws[-1], len(graph.kind_of_cell), float(tail), largest)
    return FFT_LENGTHS[np.searchsorted(FFT_LENGTHS, largest + 1)]


def chances(genes: Levels, graph: Neighborhoods, lengths: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of genes of like length, with the chance of each sum. Length 0 leaves a gene out."""
    expressing = genes.n_cells / len(graph.kind_of_cell)
    for length in np.unique(lengths[lengths > 0]):
        alike = np.flatnonzero(lengths == length)
        for batch in ranges(len(alike), max(1, POINTS_PER_FFT // length)):
            chosen = alike[batch]
            shares = np.zeros((len(chosen), length))
            mixture = np.zeros((len(chosen), len(graph.draws)))
            histograms = genes.histograms, genes.histogram_starts
            _shares(
                genes.pointers,
                genes.cells,
                *histograms,
                graph.kind_of_cell,
                chosen,
                shares,
                mixture,
            )
            spectra = scipy.fft.rfft(shares)
            scratch = np.empty((4, spectra.shape[1]))
            _convolve(spectra, expressing[chosen], graph.draws, mixture, scratch)
            yield chosen, scipy.fft.irfft(spectra, length)


@kernel
def _bound(
    histograms: Array, starts: Array, draws: int, n_cells: int, tail: float, out: Array
) -> None:
    """Chernoff's bound on the sum, at the best of a few of its parameters."""
    for gene in range(out.size):
        counts = histograms[starts[gene] : starts[gene + 1]]
        highest = counts.size - 1
        bound = highest * (draws + 1.0)
        for sharpness in (0.5, 1.5, 4.0, 8.0):
            growth, power, moment, size = np.exp(sharpness / highest), 1.0, 0.0, 0
            for count in counts:
                moment, size, power = moment + count * power, size + count, power * growth
            exponent = np.log(moment / size) + draws * np.log(1 + (moment - size) / n_cells)
            bound = min(bound, (exponent + tail) * highest / sharpness)
        out[gene] = max(bound, highest) if highest else 0


@kernel
def _shares(
    pointers: Array,
    cells: Array,
    histograms: Array,
    starts: Array,
    kinds: Array,
    genes: Array,
    shares: Array,
    mixture: Array,
) -> None:
    """Among each gene's expressing cells, the share at each level and with each number of neighbours."""
    for row, gene in enumerate(genes):
        own, own_mixture = cells[pointers[gene] : pointers[gene + 1]], mixture[row]
        for level in range(starts[gene + 1] - starts[gene]):
            shares[row, level] = histograms[starts[gene] + level] / own.size
        if own_mixture.size == 1:
            own_mixture[0] = 1
        else:
            for cell in own:
                own_mixture[kinds[cell]] += 1 / own.size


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
