"""From names to an atlas's genes. Start at catalog.py."""
