"""P-values, and their false discovery rates."""

import numpy as np
from scipy.special import ndtr

from cellkin.core.compute.matrices import Array


def share_reaching(ordered: Array, values: Array) -> Array:
    """The p-value of each value against a sorted null, which counts the value itself."""
    return (1 + len(ordered) - np.searchsorted(ordered, values * (1 - 1e-9))) / (1 + len(ordered))


def higher_correlation(first: Array, second: Array, n_observations: float) -> Array:
    """One-sided p-values that the first correlation exceeds the second, by Fisher's transform."""
    gap = np.arctanh(np.clip(first, -0.999, 0.999)) - np.arctanh(np.clip(second, -0.999, 0.999))
    return ndtr(-gap * np.sqrt(max(n_observations - 3, 0) / 2))


def false_discovery_rates(p_values: Array, n_tests: int | None = None) -> Array:
    """Benjamini and Hochberg's q-values. scipy.stats has them too, but takes 0.3 s to import.

    If there were more tests than p-values, the others count as 1.
    """
    order = np.argsort(p_values)[::-1]
    rates = np.empty(len(order))
    rates[order] = np.minimum.accumulate(
        p_values[order] * (n_tests or len(order)) / np.arange(len(order), 0, -1)
    )
    return np.minimum(rates, 1)
