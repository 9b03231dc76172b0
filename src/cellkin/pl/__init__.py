"""Figures. Each function draws on `ax`, or on a new figure, and returns the figure."""

from cellkin.pl.cells import gene_overlap, umap
from cellkin.pl.genes import dotplot, enrichment
from cellkin.pl.triku import triku_gene, triku_scores
from cellkin.pl.types import heatmap, sankey

__all__ = [
    "dotplot",
    "enrichment",
    "gene_overlap",
    "heatmap",
    "sankey",
    "triku_gene",
    "triku_scores",
    "umap",
]
