"""Figures. Each function draws on `ax`, or on a new figure, and returns the figure.

A new figure is one or two columns of a journal wide. `species` and `types` choose what it shows: a list
of types, or a dict of lists by species. Where not all fit, a footnote says what is left out.
"""

from cellkin.pl.cells import gene_overlap, umap
from cellkin.pl.expression import programs, trends
from cellkin.pl.genes import dotplot, enrichment, paralogs
from cellkin.pl.triku import triku_gene, triku_scores
from cellkin.pl.types import families, heatmap, sankey

__all__ = [
    "dotplot",
    "enrichment",
    "families",
    "gene_overlap",
    "heatmap",
    "paralogs",
    "programs",
    "sankey",
    "trends",
    "triku_gene",
    "triku_scores",
    "umap",
]
