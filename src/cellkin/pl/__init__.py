"""Figures. Each function draws on `ax`, or on a new figure, and returns the figure."""

from cellkin.pl.triku import triku_gene, triku_scores

__all__ = ["triku_gene", "triku_scores"]
