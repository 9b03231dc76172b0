"""The parameters of the one alignment loop, and their presets."""

from dataclasses import dataclass

FEATURES = ("sam", "triku")


@dataclass(frozen=True)
class Parameters:
    """The defaults here are SAMap as published. docs/method.md explains each."""

    # Each atlas
    sample_size: int = 10_000
    features: str = "sam"
    min_expression: float = 1.0
    max_expressed_share: float = 0.96
    sam_genes: int = 3000
    sam_pcs: int = 150
    sam_neighbors: int = 20
    loadings: int = 300
    resolution: float = 3.0
    landmarks: int = 0  # with none, every cell counts the same and the rounds are as published
    evening_steps: int = 0
    # Each pair
    k: int = 20
    iterations: int = 3
    balance: float = 0.0
    borrow_baseline: bool = False


PAPER = Parameters()
DEFAULT = Parameters(
    max_expressed_share=1.0,
    sam_pcs=50,
    loadings=50,
    landmarks=500,  # 200 lost rare types, and 600 gained nothing
    evening_steps=25,  # 40 gained nothing
    balance=0.6,  # more forces partners on common types, and less confuses sister types
    borrow_baseline=True,
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
