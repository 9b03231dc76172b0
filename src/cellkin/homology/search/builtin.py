"""All against all between two sets of sequences, in blocks of bounded memory."""

from itertools import pairwise, product

import numpy as np
import pandas as pd

from cellkin.core.compute.matrices import Array, entry_rows
from cellkin.core.compute.scheduler import run_tasks
from cellkin.core.compute.threads import map_threads
from cellkin.homology.formats.fasta import Sequences
from cellkin.homology.formats.links import best_per_pair
from cellkin.homology.search import seeds, smith_waterman
from cellkin.homology.search.proteins import Proteins
from cellkin.homology.search.statistics import bit_scores, evalues

LETTERS_PER_BLOCK = 16_000_000
MIN_BITS = 20  # no weaker hit has an E-value under 1, even among a few sequences
# Hits under a quarter of both genes' best are never used, and gaps seldom multiply a score by 6.
HOPELESS_RATIO = 4 * 6


def search_pair(a: Sequences, b: Sequences, evalue: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hits from `a` to `b` and back. Local scores are symmetric, so one pass gives both."""
    (first, first_owner), (second, second_owner) = a.proteins, b.proteins
    found = [pd.DataFrame({"a": [], "b": [], "bit_score": []}).astype({"a": int, "b": int})]
    spans = _blocks(first), _blocks(second)
    blocks = [first[rows] for rows in spans[0]], [second[columns] for columns in spans[1]]
    results = run_tasks(search_block, list(product(*blocks)))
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
    """The pairs of proteins that align, and their bit scores."""
    a, b = map_threads(Proteins.of, (first, second))
    found = seeds.candidates(a, b)
    rows, columns = entry_rows(found), found.indices
    scores = np.zeros(found.nnz, np.int64)

    sure = found.data >= seeds.SURE_SCORE
    scores[sure] = smith_waterman.align(a, b, rows[sure], columns[sure])
    best_a, best_b = np.zeros(len(first), np.int64), np.zeros(len(second), np.int64)
    np.maximum.at(best_a, rows, scores)
    np.maximum.at(best_b, columns, scores)
    rest = ~sure & (found.data * HOPELESS_RATIO >= np.minimum(best_a[rows], best_b[columns]))
    scores[rest] = smith_waterman.align(a, b, rows[rest], columns[rest])

    bits = bit_scores(scores)
    return rows[bits >= MIN_BITS], columns[bits >= MIN_BITS], bits[bits >= MIN_BITS]


def _significant(
    hits: pd.DataFrame, queries: Sequences, subjects: Sequences, evalue: float
) -> pd.DataFrame:
    lengths = queries.residues[hits["a"]], subjects.residues[hits["b"]]
    found = evalues(hits["bit_score"].to_numpy(), *lengths, subjects.residues.sum())
    return hits.assign(evalue=found)[found < evalue]
