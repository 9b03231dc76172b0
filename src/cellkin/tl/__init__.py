"""Align atlases, and analyse the result."""

from cellkin.tl.chains import families, gene_triangles, type_triangles
from cellkin.tl.divergence import divergent_genes, markers_without_homologs
from cellkin.tl.gene_sets import enrichment
from cellkin.tl.marker_genes import markers
from cellkin.tl.matched_genes import gene_pairs
from cellkin.tl.one_gene import homologs, transfer_expression
from cellkin.tl.paralogs import paralog_substitutions
from cellkin.tl.run.align import align
from cellkin.tl.scores import type_scores
from cellkin.tl.transfer import transfer_labels
from cellkin.tl.verdicts import matches

__all__ = [
    "align",
    "divergent_genes",
    "enrichment",
    "families",
    "gene_pairs",
    "gene_triangles",
    "homologs",
    "markers",
    "markers_without_homologs",
    "matches",
    "paralog_substitutions",
    "transfer_expression",
    "transfer_labels",
    "type_scores",
    "type_triangles",
]
