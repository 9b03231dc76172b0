"""Gene weights and gene selection for one atlas."""

from cellkin.pp._sam import sam
from cellkin.pp._triku import triku, triku_distributions

__all__ = ["sam", "triku", "triku_distributions"]
