"""Align atlases, and analyse the result."""

from cellkin.tl.alignment import align
from cellkin.tl.genes.differences import species_differences
from cellkin.tl.genes.divergence import divergent_genes, markers_without_homologs
from cellkin.tl.genes.enrichment import enrichment
from cellkin.tl.genes.markers import markers
from cellkin.tl.genes.one_gene import homologs, transfer_expression
from cellkin.tl.genes.pairs import gene_pairs
from cellkin.tl.genes.paralogs import paralog_substitutions
from cellkin.tl.genes.programs import programs
from cellkin.tl.genes.shared import shared_expression
from cellkin.tl.projection import project
from cellkin.tl.types.chains import families, gene_triangles, type_triangles
from cellkin.tl.types.scores import type_scores
from cellkin.tl.types.transfer import transfer_labels
from cellkin.tl.types.verdicts import matches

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
    "programs",
    "project",
    "shared_expression",
    "species_differences",
    "transfer_expression",
    "transfer_labels",
    "type_scores",
    "type_triangles",
]
