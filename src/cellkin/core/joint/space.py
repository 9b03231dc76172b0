"""The coordinates that all species share."""

from collections.abc import Mapping

import numpy as np

from cellkin.core.atlas.prepare import PreparedAtlas
from cellkin.core.compute.matrices import Array
from cellkin.core.pair.loop import Aligned


def joint_coordinates(
    atlases: Mapping[str, PreparedAtlas], pairs: Mapping[tuple[str, str], Aligned]
) -> dict[str, Array]:
    """A block of PCs per species. A cell's own block is its mean over the pairs that it is in."""
    versions: dict[tuple[str, str], list[Array]] = {}
    for (a, b), pair in pairs.items():
        for name, coordinates in zip((a, b), pair.coordinates, strict=True):
            first, second = np.hsplit(coordinates, [atlases[a].loadings.shape[1]])
            versions.setdefault((name, a), []).append(first)
            versions.setdefault((name, b), []).append(second)

    def block(name: str, space: str) -> Array:
        shape = len(atlases[name].cells), atlases[space].loadings.shape[1]
        return np.mean(versions.get((name, space)) or [np.zeros(shape, np.float32)], axis=0)

    return {name: np.hstack([block(name, space) for space in atlases]) for name in atlases}
