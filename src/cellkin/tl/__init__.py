"""Align atlases, and analyse the result."""

from cellkin.tl._align import align
from cellkin.tl.scores import matches, type_scores
from cellkin.tl.transfer import transfer_labels

__all__ = ["align", "matches", "transfer_labels", "type_scores"]
