"""Analyses of genes: markers, and what matched types share or do not."""
