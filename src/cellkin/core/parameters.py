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
    min_neighborhood: int = 1
    # Each pair
    k: int = 20
    iterations: int = 3
    own_pcs_from_all_genes: bool = False
    carry_weights: bool = False
    equal_blocks: bool = False
    center_on_aligned: bool = False
    denoising_steps: int = 0
    best_guess: bool = False
    similarity_power: int = 0


PAPER = Parameters()
DEFAULT = Parameters(
    max_expressed_share=1.0,
    sam_pcs=50,
    loadings=50,
    min_neighborhood=20,
    own_pcs_from_all_genes=True,
    carry_weights=True,
    equal_blocks=True,
    center_on_aligned=True,
    denoising_steps=2,
    best_guess=True,
    similarity_power=3,
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
