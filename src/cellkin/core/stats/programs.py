"""Gene programs: sets of genes that rise together, by non-negative matrix factorisation."""

import numpy as np

from cellkin.core.compute.matrices import Array

MAX_PROGRAMS = 50
# A new program needs a pool of cells with this much unexplained, where a typical pool's squared
# length is 1. Pools of one type differ by less, and sister types by more.
MIN_UNEXPLAINED = 0.4
ROUNDS = 30  # the leading genes have settled by then


def factorize(blocks: list[list[Array]], noise: list[Array]) -> tuple[Array, Array]:
    """Pools by programs and programs by genes, whose product is close to these scores.

    `blocks[a][b]` is the pools of species `a` by the genes of species `b`. `noise` has, for each
    species' own block, half the difference between two halves of each pool's cells.
    """
    scores: Array = np.block(blocks)
    genes = scores[_most_distinct(blocks, noise)]
    activities = np.zeros((len(scores), len(genes)), np.float32)
    for _ in range(ROUNDS):
        improve(activities, scores @ genes.T, genes @ genes.T)
        improve(genes.T, scores.T @ activities, activities.T @ activities)
    peaks = activities.max(axis=0)
    return activities[:, peaks > 0] / peaks[peaks > 0], genes[peaks > 0] * peaks[peaks > 0, None]


def _most_distinct(blocks: list[list[Array]], noise: list[Array]) -> list[int]:
    """Take the pool that those taken so far explain least, until all are explained well enough.

    Only a pool's own genes count, so one is not new merely because it found no match.
    """
    left = [blocks[own][own].copy() for own in range(len(blocks))]
    axes = [np.zeros((0, own.shape[1]), np.float32) for own in left]
    pools = [(species, row) for species, own in enumerate(left) for row in range(len(own))]
    by_chance = np.concatenate([np.einsum("ij,ij->i", own, own) for own in noise])
    taken: list[int] = []
    while len(taken) < MAX_PROGRAMS:
        unexplained = np.concatenate([np.einsum("ij,ij->i", own, own) for own in left]) - by_chance
        if taken and unexplained.max() < MIN_UNEXPLAINED:
            break
        taken.append(int(unexplained.argmax()))
        species, row = pools[taken[-1]]
        for other, block in enumerate(blocks[species]):
            new = block[row] - axes[other] @ block[row] @ axes[other]
            if (length := np.linalg.norm(new)) > 0.1:  # a trace of a match explains nothing
                axes[other] = np.vstack([axes[other], new / length])
                left[other] -= np.outer(left[other] @ new, new / length**2)
    return taken


def improve(factor: Array, products: Array, gram: Array) -> None:
    """One pass of non-negative least squares over the columns of `factor`, in place."""
    for column in np.flatnonzero(np.diag(gram) > 1e-12):
        step = (products[:, column] - factor @ gram[column]) / gram[column, column]
        factor[:, column] = np.maximum(factor[:, column] + step, 0)


def solve(products: Array, gram: Array) -> Array:
    """The non-negative factor for a fixed other one, from their products and its Gram matrix."""
    factor = np.zeros(products.shape, np.float32, "F")
    for _ in range(ROUNDS // 3):
        improve(factor, products, gram)
    return factor
