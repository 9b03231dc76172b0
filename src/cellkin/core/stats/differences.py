"""Differences in expression between the two types of each match, from summed counts of donors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import polygamma, psi, stdtr

from cellkin.core.compute.matrices import Array
from cellkin.core.stats.p_values import false_discovery_rates

MIN_COUNTS = 10  # that the higher species would have at the other's depth; fewer say nothing
WELL_MEASURED = 0.5  # the share of detected genes that set a sample's scale
MIN_MATCHES = 3  # the median of fewer cannot tell the usual difference from one type's own
# Only the ratio of these two matters, as the scale is fitted: a donor's log2 level varies by about
# 0.2 however deep it is, and by 1 / ln(2)**2 over its counts.
DONOR_VARIANCE, COUNT_VARIANCE = 0.04, 2.1
GENES_PER_BIN = 300  # of the trend of variance with expression
WELL_EXPRESSED = 1000  # genes of a type; about as many have a count in its typical cell
MAX_PRIOR = 30  # degrees of freedom; a few donors can never show that all genes vary alike


@dataclass(frozen=True)
class Pseudobulk:
    """One type's counts, summed within each donor."""

    donors: Array  # numbers that differ between species
    counts: Array  # donors by genes


@dataclass(frozen=True)
class Fit:
    """One match. Arrays have a value for each gene, or for each donor and gene."""

    donors: Array
    detected: Array
    levels: tuple[Array, Array]  # log2 counts per million, in either species
    residuals: Array
    weights: Array
    variance: Array  # of the difference, before its scale is fitted

    @property
    def difference(self) -> Array:
        return self.levels[0] - self.levels[1]

    @property
    def freedom(self) -> int:
        return len(self.donors) - 2


def fit(a: Pseudobulk, b: Pseudobulk) -> Fit:
    """Each species' level of each gene, as a mean over donors that trusts the deep ones more."""
    counts, sides = (
        np.vstack([a.counts, b.counts]),
        np.split(np.arange(len(a.donors) + len(b.donors)), [len(a.donors)]),
    )
    totals = np.maximum(counts.sum(axis=1), 1)
    shares = [counts[own].sum(axis=0) / totals[own].sum() for own in sides]
    sizes = _sizes(counts, totals, np.sqrt(shares[0] * shares[1]))
    depths = [sizes[own].sum() for own in sides]
    rates = [counts[own].sum(axis=0) / depth for own, depth in zip(sides, depths, strict=True)]
    # One count at a typical donor's depth is added in both species, so that two zeros are equal.
    prior = 1 / min(np.average(sizes[own], weights=sizes[own]) for own in sides)
    logs = np.log2(1e6 * (counts / sizes[:, None] + prior))
    weights = 1 / (
        DONOR_VARIANCE + COUNT_VARIANCE / (sizes[:, None] * ((rates[0] + rates[1]) / 2 + prior))
    )
    first, second = (np.average(logs[own], 0, weights[own]) for own in sides)
    residuals = np.vstack([logs[sides[0]] - first, logs[sides[1]] - second])
    variance = 1 / weights[sides[0]].sum(axis=0) + 1 / weights[sides[1]].sum(axis=0)
    detected = np.maximum(*rates) * min(depths) >= MIN_COUNTS
    return Fit(np.r_[a.donors, b.donors], detected, (first, second), residuals, weights, variance)


def _sizes(counts: Array, totals: Array, usual: Array) -> Array:
    """Each donor's depth, by its median gene. A total would follow one hormone that fills the cell."""
    measured = np.flatnonzero(usual * totals.min() > 2)
    if len(measured) < 50:
        return totals
    measured = measured[usual[measured] >= np.quantile(usual[measured], 1 - WELL_MEASURED)]
    sizes = np.maximum(np.median(counts[:, measured] / usual[measured], axis=1), 0.05 * totals)
    return sizes * np.exp(np.mean(np.log(totals / sizes)))


def shared_difference(fits: list[Fit]) -> Array:
    """The median over all matches, which one type's own difference does not move."""
    if len(fits) < MIN_MATCHES:
        return np.zeros_like(fits[0].difference)
    return np.median([one.difference for one in fits], axis=0)


def own_residuals(fits: list[Fit]) -> list[Array]:
    """The residuals, less what each donor shows in all types, as that cancels in a type's own part."""
    if len(fits) < MIN_MATCHES:
        return [one.residuals for one in fits]
    totals = np.zeros((max(one.donors.max() for one in fits) + 1, fits[0].residuals.shape[1]))
    for one in fits:
        totals[one.donors] += one.residuals
    return [one.residuals - (totals[one.donors] - one.residuals) / (len(fits) - 1) for one in fits]


def p_values(fits: list[Fit], residuals: list[Array], effects: list[Array]) -> list[Array]:
    """Two-sided moderated t-tests (Smyth 2004), or NaN for a match without replicates.

    A gene's variance is drawn toward that of genes of its level, times its own excess in other types.
    """
    relative, trends = np.ones((2, len(fits), len(effects[0])))
    freedoms = np.array([one.detected * one.freedom for one in fits], float)
    for row, (one, own) in enumerate(zip(fits, residuals, strict=True)):
        if freedoms[row].any():
            variance = np.sum(one.weights * own**2, axis=0) / one.freedom + 1e-6
            trends[row] = _trend(np.maximum(*one.levels), variance, one.detected)
            relative[row] = variance / trends[row]
    sums, total_freedom = (freedoms * relative).sum(axis=0), freedoms.sum(axis=0)
    found = []
    for one, effect, own, trend, freedom in zip(
        fits, effects, relative, trends, freedoms, strict=True
    ):
        if not freedom.any():
            found.append(np.full(len(effect), np.nan))
            continue
        excess = (sums - freedom * own + one.freedom) / (total_freedom - freedom + one.freedom)
        scale, prior = _prior((own / excess)[one.detected], one.freedom)
        moderated = trend * (prior * scale * excess + one.freedom * own) / (prior + one.freedom)
        found.append(
            2 * stdtr(prior + one.freedom, -abs(effect) / np.sqrt(moderated * one.variance))
        )
    return found


def q_values(p_values: Array, levels: Array) -> Array:
    """False discovery rates, apart for the well-expressed genes and for the rest.

    Thousands of genes with too few counts to show anything would otherwise hide those that can.
    """
    found = np.empty(len(p_values))
    for genes in np.split(np.argsort(-levels, kind="stable"), [WELL_EXPRESSED]):
        found[genes] = false_discovery_rates(p_values[genes])
    return found


def _trend(levels: Array, variance: Array, used: Array) -> Array:
    order = np.flatnonzero(used)[np.argsort(levels[used])]
    bins = np.array_split(order, max(1, len(order) // GENES_PER_BIN))
    return np.interp(
        levels, [levels[own].mean() for own in bins], [variance[own].mean() for own in bins]
    )


def _prior(variances: Array, freedom: int) -> tuple[float, float]:
    """The scale and degrees of freedom of the true variances, by the moments of their logs."""
    logs = np.log(variances) - psi(freedom / 2) + np.log(freedom / 2)
    priors = np.geomspace(MAX_PRIOR, 1, 60)
    prior = np.interp(logs.var() - polygamma(1, freedom / 2), polygamma(1, priors / 2), priors)
    return float(np.exp(logs.mean() + psi(prior / 2) - np.log(prior / 2))), float(prior)
