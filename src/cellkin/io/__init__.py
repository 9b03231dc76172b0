"""Atlases in, results out."""
