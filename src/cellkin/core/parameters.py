"""The parameters of the one alignment loop, and their presets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """The defaults here are SAMap as published. docs/method.md explains each."""

    # Each atlas
    features: str = "sam"
    min_expression: float = 1.0
    max_expressed_share: float = 0.96
    sam_genes: int = 3000
    sam_pcs: int = 150
    sam_neighbors: int = 20
    loadings: int = 300
    resolution: float = 3.0
    # Each pair
    k: int = 20
    iterations: int = 3


FEATURES = ("sam", "triku")
PAPER = Parameters()
PRESETS = {"default": PAPER, "paper": PAPER}
