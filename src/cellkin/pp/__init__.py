"""Gene weights and gene selection for one atlas."""

from cellkin.pp._sam import sam

__all__ = ["sam"]
