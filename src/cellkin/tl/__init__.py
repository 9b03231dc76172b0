"""Align atlases, and analyse the result."""

from cellkin.tl._align import align
from cellkin.tl.scores import type_scores

__all__ = ["align", "type_scores"]
