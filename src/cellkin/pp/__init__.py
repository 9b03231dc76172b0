"""Gene weights and gene selection for one atlas."""

from cellkin.pp.manifold import sam
from cellkin.pp.selection import triku, triku_distributions

__all__ = ["sam", "triku", "triku_distributions"]
