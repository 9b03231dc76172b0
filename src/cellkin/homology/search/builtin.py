"""All against all between two sets of sequences, in blocks of bounded memory."""

from itertools import pairwise, product

import numpy as np
import pandas as pd

from cellkin.core.compute.matrices import Array
from cellkin.core.compute.scheduler import run_tasks
from cellkin.core.compute.threads import map_threads
from cellkin.homology.formats.fasta import Sequences
from cellkin.homology.formats.links import best_per_pair
from cellkin.homology.search import smith_waterman
from cellkin.homology.search.proteins import Proteins
from cellkin.homology.search.seeds import SHAPES, SURE_SCORE, Candidates
from cellkin.homology.search.statistics import bit_scores, evalues
from cellkin.progress import tracked

LETTERS_PER_BLOCK = 16_000_000
MIN_BITS = 20  # no weaker hit has an E-value under 1, even among a few sequences
# Hits under a quarter of both genes' best are never used, and gaps seldom multiply a score by 6.
HOPELESS_RATIO = 4 * 6
UNUSED_RATIO = 4 * 1.5  # nor does adjusting a score to the composition add a half
# How many of the 64 letters around a seed must agree; by chance about 12 do. Each one fewer finds
# about 1% more of the distant hits, and doubles the time.
PASSES = ("Finding close homologs", SHAPES[:3], 21), ("Finding distant homologs", SHAPES[3:], 19)
CLOSE_BITS = 280  # a quarter of this is a hit that the quick pass seldom misses
DOUBTFUL_BITS = 33, 100  # the range in which composition can decide whether a hit counts


def search_pair(a: Sequences, b: Sequences, evalue: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hits from `a` to `b` and back. Local scores are symmetric, so one pass gives both."""
    (first, first_owner), (second, second_owner) = a.proteins, b.proteins
    found = [pd.DataFrame({"a": [], "b": [], "bit_score": []}).astype({"a": int, "b": int})]
    spans = _blocks(first), _blocks(second)
    blocks = [first[rows] for rows in spans[0]], [second[columns] for columns in spans[1]]
    results = run_tasks(search_block, list(product(*blocks)), name="Searching")
    for (rows, columns), (here, there, bits) in zip(product(*spans), results, strict=True):
        owners = {"a": first_owner[rows][here], "b": second_owner[columns][there]}
        found.append(pd.DataFrame({**owners, "bit_score": bits.round(1)}))
    forward = best_per_pair(pd.concat(found))
    back = forward.rename(columns={"a": "b", "b": "a"})
    return _significant(forward, a, b, evalue), _significant(back, b, a, evalue)


def _blocks(proteins: list[str]) -> list[slice]:
    """Cut the proteins into blocks of about equal size."""
    if not proteins:
        return []
    ends = np.cumsum([len(protein) for protein in proteins])
    shares = np.linspace(0, ends[-1], -(-ends[-1] // LETTERS_PER_BLOCK) + 1)
    cuts = np.unique(np.searchsorted(ends, shares, side="right"))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


def search_block(first: list[str], second: list[str]) -> tuple[Array, Array, Array]:
    """The pairs of proteins that align, and their bit scores.

    A quick pass finds each protein's close homologs. A thorough one follows for those without any.
    """
    a, b = map_threads(Proteins.of, (first, second))
    candidates, best = Candidates(a, b), (np.zeros(len(first)), np.zeros(len(second)))
    known, scores = np.zeros(0, np.int64), np.zeros(0)
    for name, shapes, min_agreeing in PASSES:
        wanted = [bit_scores(own) < CLOSE_BITS for own in best]
        for shape in tracked(shapes, name, len(shapes)):
            candidates.add(shape, min_agreeing, wanted)
        rows, columns, ungapped = candidates.pairs()
        pairs, earlier, scores = rows * len(second) + columns, scores, np.zeros(len(rows))
        scores[np.searchsorted(pairs, known)], known = earlier, pairs
        for lowest in (SURE_SCORE, 0):  # the sure pairs first, as they rule out many of the others
            bar = np.minimum(best[0][rows], best[1][columns]) / HOPELESS_RATIO
            new = (scores == 0) & (ungapped >= (lowest or bar))
            scores[new] = smith_waterman.align(a, b, rows[new], columns[new])
            np.maximum.at(best[0], rows, scores)
            np.maximum.at(best[1], columns, scores)

    bits, bar = bit_scores(scores), np.minimum(best[0][rows], best[1][columns]) / UNUSED_RATIO
    doubtful = (bits > DOUBTFUL_BITS[0]) & (bits < DOUBTFUL_BITS[1]) & (scores > bar)
    bits[doubtful] = bit_scores(smith_waterman.align(a, b, rows[doubtful], columns[doubtful], True))
    return rows[bits >= MIN_BITS], columns[bits >= MIN_BITS], bits[bits >= MIN_BITS]


def _significant(
    hits: pd.DataFrame, queries: Sequences, subjects: Sequences, evalue: float
) -> pd.DataFrame:
    lengths = queries.residues[hits["a"]], subjects.residues[hits["b"]]
    found = evalues(hits["bit_score"].to_numpy(), *lengths, subjects.residues.sum())
    return hits.assign(evalue=found)[found < evalue]
