"""Which of a gene's isoforms are worth searching. Only each pair of genes' best hit is ever used."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellkin import account
from cellkin.homology.formats.fasta import Sequences

PIECE = 20  # amino acids; so long a piece is never shared by chance
# Pieces that no longer isoform has. Fewer are an exon or a junction, too short for a domain.
MIN_NEW_PIECES = 4
# A smaller saving is not worth hits that differ a little from those of `cellkin homology`.
MIN_SHARE_LEFT_OUT = 0.05


def without_isoforms(sequences: Sequences, genes: np.ndarray) -> Sequences:
    """Each gene's longest sequence, and those that add to it. `genes` has each one's gene, or -1."""
    names = sequences.names.reindex(columns=["gene", "symbol"], fill_value="")
    by_header = names["gene"].where(names["gene"] != "", names["symbol"])
    keys = by_header.where(by_header != "", sequences.names["id"]).where(genes < 0, genes)
    groups, step = pd.factorize(keys)[0], PIECE * (3 if sequences.nucleotide else 1)
    known: dict[int, str] = {}
    kept = []
    for place in np.argsort(-sequences.residues, kind="stable").tolist():
        own, longer = sequences.sequences[place], known.get(groups[place], "")
        pieces = (own[start : start + step] for start in range(0, len(own), step))
        if not longer or (
            own not in longer and sum(one not in longer for one in pieces) >= MIN_NEW_PIECES
        ):
            known[groups[place]] = f"{longer} {own}"
            kept.append(place)
    if len(kept) > (1 - MIN_SHARE_LEFT_OUT) * len(groups):
        return sequences
    left_out = {"within a longer isoform of the same gene": len(groups) - len(kept)}
    account.note(sequences.source, "sequences, for the search", len(groups), left_out)
    kept.sort()
    names = sequences.names.iloc[kept].reset_index(drop=True)
    return replace(sequences, names=names, sequences=[sequences.sequences[place] for place in kept])
