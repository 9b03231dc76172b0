"""Filling the page's template."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from cellkin.pl.arrangement import type_colors
from cellkin.tl.comparison import Comparison
from cellkin.tl.types.evidence import MIN_PROBABILITY
from cellkin.tl.types.scores import MATCH, matched_pairs
from cellkin.tl.types.significance import has_null
from cellkin.tl.types.verdicts import NONE, UNCERTAIN

# Bounds that keep the page small. The tables hold everything.
MAX_MATCHES, MAX_UNMATCHED = 1500, 1500
GENES_PER_MATCH, MAX_GENE_ROWS = 50, 20_000
GENE_FIELDS = ["symbol_a", "symbol_b", "score", "correlation", "bit_score"]


def render(
    comparison: Comparison, tables: dict[str, pd.DataFrame], pictures: dict[str, str]
) -> str:
    """The page. Jinja escapes every value, and the script writes only text nodes."""
    matches = matched_pairs(comparison).sort_values("score", ascending=False, kind="stable")
    shown = matches.head(MAX_MATCHES)
    per_match = min(GENES_PER_MATCH, MAX_GENE_ROWS // max(len(shown), 1))
    genes = dict(iter(tables["gene_pairs"].groupby(MATCH)))
    pairs = [genes.get(tuple(key), tables["gene_pairs"][:0]) for key in shown[MATCH].to_numpy()]
    unmatched = tables["matches"][tables["matches"]["verdict"].isin([NONE, UNCERTAIN])].sort_values(
        "verdict", kind="stable"
    )
    template = Environment(
        loader=PackageLoader("cellkin.report", "."), autoescape=True
    ).get_template("page.html")
    return template.render(
        species=comparison.species,
        matches=shown.assign(n_gene_pairs=[len(one) for one in pairs]).to_dict("records"),
        n_matches=len(matches),
        unmatched=unmatched.head(MAX_UNMATCHED).fillna({"best_match": ""}).to_dict("records"),
        n_unmatched=len(unmatched),
        genes=[_gene_rows(one.head(per_match)) for one in pairs],
        colors=type_colors(comparison),
        sizes={
            (s, n): size
            for s, t in comparison.types.items()
            for n, size in zip(t.names, t.sizes, strict=True)
        },
        coverage=[_coverage(comparison, *direction) for direction in comparison.directions()],
        pictures=pictures,
        run=comparison.run,
        labels=comparison.columns,
        has_null=has_null(comparison),
        min_probability=MIN_PROBABILITY,
        n_uncertain=int((unmatched["verdict"] == UNCERTAIN).sum()),
        why_empty=[t.attrs["why_empty"] for t in tables.values() if "why_empty" in t.attrs],
        files=[f"{name}.csv" for name in tables],
    )


def _gene_rows(pairs: pd.DataFrame) -> list[list[str]]:
    return [
        [a, b, f"{score:.2f}", f"{correlation:.2f}", f"{bits:.0f}"]
        for a, b, score, correlation, bits in pairs[GENE_FIELDS].to_numpy()
    ]


def _coverage(comparison: Comparison, species: str, other: str) -> dict[str, Any]:
    alignment = comparison.alignment(species, other)
    return {
        "species": species,
        "other": other,
        "cells": len(alignment),
        "genes": len(comparison.genes(species)),
        "linked": comparison.homologs(species, other)["a"].nunique(),
        "alignment": np.mean(alignment),
    }
