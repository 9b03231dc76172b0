"""Which genes of two species are homologs: searched for, or read from tables."""

# The function `search` takes the name of its folder, whose modules are still imported by their paths.
from cellkin.homology.api import read, search

__all__ = ["read", "search"]
