"""Gene programs: sets of genes that rise together, by non-negative matrix factorisation."""

import numpy as np

from cellkin.core.compute.matrices import Array

MAX_PROGRAMS = 50
# A new program needs a pool of cells with this much unexplained, where a typical pool's squared
# length is 1. Pools of one type differ by less, and sister types by more.
MIN_UNEXPLAINED = 0.4
ROUNDS = 30  # the leading genes have settled by then


def factorize(own: list[Array], matches: Array, noise: list[Array]) -> Array:
    """Pools by programs: the activities whose product with some gene weights is close to the scores.

    `own` has each species' pools by its genes. A pool's scores in all species' genes are its row of
    `matches`, which is pools by pools, times those; that product is never formed. `noise` has half
    the difference between the scores of two halves of each pool's cells.
    """
    cuts = np.cumsum([len(one) for one in own])[:-1]

    def carried(rows: Array) -> Array:
        parts = zip(np.split(rows, cuts, axis=1), own, strict=True)
        return np.hstack([part @ scores for part, scores in parts])

    gene_cuts = np.cumsum([one.shape[1] for one in own])[:-1]
    genes = carried(matches[_most_distinct(own, np.split(matches, cuts, axis=1), noise)])
    activities = np.zeros((len(matches), len(genes)), np.float32)
    for _ in range(ROUNDS):
        parts = zip(own, np.split(genes, gene_cuts, axis=1), strict=True)
        products = matches @ np.vstack([scores @ part.T for scores, part in parts])
        improve(activities, products, genes @ genes.T)
        improve(genes.T, carried(activities.T @ matches).T, activities.T @ activities)
    peaks = activities.max(axis=0)
    return activities[:, peaks > 0] / peaks[peaks > 0]


def _most_distinct(own: list[Array], matches: list[Array], noise: list[Array]) -> list[int]:
    """Take the pool that those taken so far explain least, until all are explained well enough.

    Only a pool's own genes count, so one is not new merely because it found no match.
    """
    left = [scores.copy() for scores in own]
    axes = [np.zeros((0, scores.shape[1]), np.float32) for scores in own]
    by_chance = np.concatenate([np.einsum("ij,ij->i", one, one) for one in noise])
    taken: list[int] = []
    while len(taken) < MAX_PROGRAMS:
        unexplained = np.concatenate([np.einsum("ij,ij->i", one, one) for one in left]) - by_chance
        if taken and unexplained.max() < MIN_UNEXPLAINED:
            break
        taken.append(int(unexplained.argmax()))
        for species, scores in enumerate(own):
            new = matches[species][taken[-1]] @ scores
            new -= axes[species] @ new @ axes[species]
            if (length := np.linalg.norm(new)) > 0.1:  # a trace of a match explains nothing
                axes[species] = np.vstack([axes[species], new / length])
                left[species] -= np.outer(left[species] @ new, new / length**2)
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
