"""UMAP's layout of a given graph (McInnes, Healy and Melville 2018).

Each epoch moves every cell against the others' positions in the epoch before. That makes the
result depend on the seed alone, on any number of threads.
"""

import numba
import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute import matrices
from cellkin.core.compute.matrices import Array, Parts
from cellkin.core.compute.threads import compiled, map_ranges
from cellkin.progress import tracked

CURVE_A, CURVE_B = 0.583, 1.334  # the fit for min_dist 0.5 and spread 1, as scanpy's default
BITS_OF_ONE = 1072632447 << 32  # a little under those of 1.0, which centres the error
EPOCHS = 200  # umap-learn's for large data
REPULSIONS_PER_EDGE = 5  # umap-learn's negative sample rate
MAX_STEP = 4.0  # umap-learn's clip of the gradient
SMOOTHING_ROUNDS = 12  # enough for noise to even out within a type, but not between types
START_COLUMNS = 32  # of noise; two alone would put some unrelated types in one spot
CELLS_PER_TASK = 1024


def umap(graph: csr_array, rng: np.random.Generator) -> Array:
    """Place the graph's cells in two dimensions."""
    both_ways = matrices.undirected(graph)
    edges = matrices.parts(both_ways)
    positions = _start(both_ways, rng)
    for epoch in tracked(range(EPOCHS), "UMAP", EPOCHS):
        positions = _run_epoch(edges, positions, epoch, int(rng.integers(2**31)))
    return positions


def _start(graph: csr_array, rng: np.random.Generator) -> Array:
    """Noise smoothed over the graph. It nears the spectral layout, and needs no connectedness."""
    walk = matrices.normalize_rows(graph)
    smooth = rng.standard_normal((graph.shape[0], START_COLUMNS), np.float32)
    for _ in range(SMOOTHING_ROUNDS):
        smooth = smooth + matrices.multiply(walk, matrices.multiply(walk, smooth))
        smooth = matrices.unit_rows(smooth - smooth.mean(axis=0))
    plane = smooth @ np.linalg.eigh(smooth.T @ smooth)[1][:, -2:]
    jitter = rng.normal(0, 0.05, plane.shape)
    return (10 * plane / np.abs(plane).max() + jitter).astype(np.float32, order="C")


def _run_epoch(edges: Parts, positions: Array, epoch: int, seed: int) -> Array:
    moved = np.empty_like(positions)
    map_ranges(
        lambda rows: _move(edges, positions, rows.start, epoch, seed, moved[rows]),
        len(moved),
        CELLS_PER_TASK,
    )
    return moved


@numba.njit(inline="always")
def _rough_power(value: float) -> np.float64:
    """`value ** CURVE_B` to a few per cent, as a float's bits are nearly its logarithm."""
    bits = np.int64(CURVE_B * (np.float64(value).view(np.int64) - BITS_OF_ONE) + BITS_OF_ONE)
    return bits.view(np.float64)


@numba.njit(inline="always")
def _clipped(step: float) -> float:
    return min(max(step, -MAX_STEP), MAX_STEP)


@compiled(fastmath=True)
def _move(edges: Parts, positions: Array, first: int, epoch: int, seed: int, out: Array) -> None:
    pointers, targets, weights = edges
    rate = 1 - epoch / EPOCHS
    state = np.uint64(seed + first)
    for row in range(out.shape[0]):
        cell = first + row
        x, y = np.float64(positions[cell, 0]), np.float64(positions[cell, 1])
        for edge in range(pointers[cell], pointers[cell + 1]):
            # An edge acts in a share of the epochs equal to its weight.
            if int((epoch + 1) * weights[edge]) == int(epoch * weights[edge]):
                continue
            # An edge's pull and pushes act from one spot, so that the processor can overlap them.
            dx, dy = x - positions[targets[edge], 0], y - positions[targets[edge], 1]
            square = dx * dx + dy * dy + 1e-9
            power = CURVE_A * _rough_power(square)
            # In umap-learn an edge also pulls its far end, which doubles the attraction.
            force = -4 * CURVE_B * power / (square * (power + 1))
            step_x, step_y = _clipped(force * dx), _clipped(force * dy)
            for _ in range(REPULSIONS_PER_EDGE):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                other = (state >> np.uint64(33)) * np.uint64(len(positions)) >> np.uint64(31)
                dx, dy = x - positions[other, 0], y - positions[other, 1]
                square = dx * dx + dy * dy + 1e-9
                power = CURVE_A * _rough_power(square)
                force = 2 * CURVE_B * (other != cell) / ((0.001 + square) * (power + 1))
                step_x, step_y = step_x + _clipped(force * dx), step_y + _clipped(force * dy)
            x, y = x + rate * step_x, y + rate * step_y
        out[row, 0], out[row, 1] = x, y
