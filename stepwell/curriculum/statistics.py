"""Intervals and tests. SciPy is imported where it is used, so that the server starts quickly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stepwell.curriculum.types import Floats

ALPHA = 0.05
Z = 1.959963984540054
POWER = 0.8
MOST_SEEDS = 1000
ACCURACIES, DIFFERENCES = (0.0, 1.0), (-1.0, 1.0)
"""The range of each."""
ROUNDING = 1e-12
"""A spread below this is float rounding: accuracies differ by at least one test sample."""


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds with its 95% Student t interval.

    There is no interval from one value, nor from values that are all the same: a test set is
    finite, so equal values happen by chance, and they say nothing about the spread.
    """

    mean: float
    count: int
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None
    """Two-sided, against a true mean of zero."""


def estimate(
    values: Sequence[float], within: tuple[float, float] = (-math.inf, math.inf)
) -> Estimate:
    """The interval is cut to the range that the true mean must lie `within`, which loses none."""
    from scipy.special import stdtr, stdtrit

    count, mean = len(values), float(np.mean(values))
    deviation = float(np.std(values, ddof=1)) if count > 1 else 0.0
    if deviation < ROUNDING:
        return Estimate(mean, count)
    error = deviation / math.sqrt(count)
    reach = float(stdtrit(count - 1, 1 - ALPHA / 2)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error))
    interval = max(within[0], mean - reach), min(within[1], mean + reach)
    return Estimate(mean, count, deviation, interval, p)


def seeds_to_settle(difference: float, deviation: float, alpha: float = ALPHA) -> int | None:
    """The fewest seeds n with (t_{1-alpha/2} + t_power) * deviation / sqrt(n) <= |difference|.

    That is about the n at which a paired t test finds such a difference four times in five.
    None when it is past MOST_SEEDS.
    """
    enough = _detectable(alpha) * deviation <= abs(difference)
    return int(enough.argmax()) + 2 if enough.any() else None


@lru_cache(maxsize=64)
def _detectable(alpha: float) -> Floats:
    """For 2, 3, … seeds, the smallest such difference in deviations."""
    from scipy.special import stdtrit

    counts = np.arange(2, MOST_SEEDS + 1)
    quantiles = stdtrit(counts - 1, 1 - alpha / 2) + stdtrit(counts - 1, POWER)
    return np.asarray(quantiles / np.sqrt(counts))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction: the i-th smallest of m becomes max over j <= i of (m-j) p_j."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return [float(p) for p in corrected]


def wilson(share: float, count: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share observed on `count` samples."""
    pull = Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = Z * math.sqrt(share * (1 - share) / count + pull / (4 * count)) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


@dataclass(frozen=True)
class Spreads:
    """Standard deviations of the accuracies of several arms that ran on the same seeds."""

    between_arms: float
    """Of the arms' means."""
    between_seeds: float
    """Of one arm's runs, pooled over the arms."""
    by_luck: float
    """What `between_arms` would be about, were all arms equally good."""
    p: float | None


def spreads(accuracy: Sequence[Sequence[float]]) -> Spreads:
    """From (arms, seeds), at least two of each: an analysis of variance with seeds as blocks."""
    from scipy.special import fdtrc

    table = np.asarray(accuracy)
    (arms, seeds), means = table.shape, table.mean(axis=1)
    residuals = table - means[:, None] - table.mean(axis=0) + table.mean()
    freedom = (arms - 1) * (seeds - 1)
    between, luck = float(means.std(ddof=1)), math.sqrt((residuals**2).sum() / freedom / seeds)
    p = float(fdtrc(arms - 1, freedom, (between / luck) ** 2)) if luck >= ROUNDING else None
    return Spreads(between, math.sqrt(table.var(axis=1, ddof=1).mean()), luck, p)
