"""A run, from atlases and homology to one result. Start at align.py."""
