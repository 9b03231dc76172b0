"""From counts to the expression that every step reads."""

import numpy as np
from scipy.sparse import csr_array

from cellkin.core.compute.matrices import reduce_rows, scale_rows


def log_normalize(counts: csr_array, total: float) -> csr_array:
    """Scale each cell to `total` and take `log2(x + 1)`."""
    depths = reduce_rows(np.add, counts, np.float64)
    scaled = scale_rows(counts, (total / np.where(depths > 0, depths, 1)).astype(np.float32))
    np.log2(scaled.data + 1, out=scaled.data)
    return scaled
