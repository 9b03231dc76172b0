"""From counts to the expression that every step reads."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.matrices import row_moments, scale_rows


def log_normalize(counts: csr_array, total: float) -> csr_array:
    """Scale each cell to `total` and take `log2(x + 1)`."""
    depths = row_moments(counts)[0]
    scaled = scale_rows(counts, (total / np.where(depths > 0, depths, 1)).astype(np.float32))
    scaled.data += 1
    np.log2(scaled.data, out=scaled.data)
    return scaled
