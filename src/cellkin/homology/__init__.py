"""Which genes of two species are homologs: searched for, or read from tables."""

from cellkin.homology.api import read, search

__all__ = ["read", "search"]
