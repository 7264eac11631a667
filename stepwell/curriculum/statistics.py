"""Intervals and tests. SciPy is imported where it is used, so that the server starts quickly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ALPHA = 0.05
Z = 1.959963984540054
POWER = 0.8
MOST_SEEDS = 1000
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


def estimate(values: Sequence[float]) -> Estimate:
    from scipy.special import stdtr, stdtrit

    count, mean = len(values), float(np.mean(values))
    deviation = float(np.std(values, ddof=1)) if count > 1 else 0.0
    if deviation < ROUNDING:
        return Estimate(mean, count)
    error = deviation / math.sqrt(count)
    reach = float(stdtrit(count - 1, 1 - ALPHA / 2)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error))
    return Estimate(mean, count, deviation, (mean - reach, mean + reach), p)


def seeds_to_settle(difference: float, deviation: float, alpha: float = ALPHA) -> int | None:
    """The fewest seeds n with (t_{1-alpha/2} + t_power) * deviation / sqrt(n) <= |difference|.

    That is about the n at which a paired t test finds such a difference four times in five.
    None when it is past MOST_SEEDS.
    """
    from scipy.special import stdtrit

    for counts in np.split(np.arange(2, MOST_SEEDS + 1), [30, 200]):
        quantiles = stdtrit(counts - 1, 1 - alpha / 2) + stdtrit(counts - 1, POWER)
        enough = quantiles * deviation / np.sqrt(counts) <= abs(difference)
        if enough.any():
            return int(counts[enough.argmax()])
    return None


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
