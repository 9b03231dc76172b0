"""Principal components of a sparse matrix by subspace iteration, which can start warm."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from cellkin.core.compute.matrices import Array, multiply
from cellkin.core.compute.threads import map_ranges

SPARE_COMPONENTS = 10  # as in Halko et al. 2011, so that the last PCs converge too
ROWS_PER_PRODUCT = 2048


@dataclass(frozen=True)
class Components:
    """Cells by PCs and genes by PCs, strongest first."""

    scores: Array
    loadings: Array


def principal_components(
    matrix: csc_array,
    count: int,
    rng: np.random.Generator,
    *,
    steps: int,
    start: Array | None = None,
) -> Components:
    """Find up to `count` PCs of the centred matrix, from the cell scores in `start` if given."""
    by_cell, by_gene = matrix.tocsr(), matrix.T
    scores = rng.standard_normal((matrix.shape[0], count + SPARE_COMPONENTS), np.float32)
    if start is not None:
        scores[:, : start.shape[1]] = start
    scores -= scores.mean(axis=0)
    for _ in range(steps):
        # Centred scores make the product equal that of the centred matrix, which is never formed.
        loadings = _orthonormal(multiply(by_gene, _orthonormal(scores)))
        scores = multiply(by_cell, loadings)
        scores -= scores.mean(axis=0)
    rotation = _axes(scores)[1][:, :count]
    return Components(_rotate(scores, rotation), _rotate(loadings, rotation))


def _axes(vectors: Array) -> tuple[Array, Array]:
    """Singular values and right singular vectors, less those that are only rounding."""

    def gram(rows: slice) -> Array:
        block = vectors[rows].astype(np.float64)
        return block.T @ block

    squares, axes = np.linalg.eigh(sum(map_ranges(gram, len(vectors), ROWS_PER_PRODUCT)))
    real = np.flatnonzero(squares > 1e-9 * squares.max(initial=0))[::-1]
    return np.sqrt(squares[real]), axes[:, real]


def _orthonormal(vectors: Array) -> Array:
    lengths, axes = _axes(vectors)
    return _rotate(vectors, axes / lengths)


def _rotate(vectors: Array, rotation: Array) -> Array:
    rotation = rotation.astype(np.float32)
    rotated = np.empty((len(vectors), rotation.shape[1]), np.float32)
    map_ranges(
        lambda rows: np.matmul(vectors[rows], rotation, out=rotated[rows]),
        len(vectors),
        ROWS_PER_PRODUCT,
    )
    return rotated
