"""Align atlases, and analyse the result."""

from cellkin.tl._align import align
from cellkin.tl._enrichment import enrichment
from cellkin.tl._families import families, gene_triangles, type_triangles
from cellkin.tl._matches import matches
from cellkin.tl.genes import divergent_genes, gene_pairs, homologs, markers, transfer_expression
from cellkin.tl.paralogs import paralog_substitutions
from cellkin.tl.scores import type_scores
from cellkin.tl.transfer import transfer_labels

__all__ = [
    "align",
    "divergent_genes",
    "enrichment",
    "families",
    "gene_pairs",
    "gene_triangles",
    "homologs",
    "markers",
    "matches",
    "paralog_substitutions",
    "transfer_expression",
    "transfer_labels",
    "type_scores",
    "type_triangles",
]
