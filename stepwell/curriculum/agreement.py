"""Agreement between two rankings of the same samples."""

import numpy as np

from stepwell.curriculum.types import Array, Floats, Ints


def mean_ranks(values: Array) -> Floats:
    """Ranks from 0, where equal values share the mean of their ranks."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    shared: Floats = np.cumsum(sizes) - (sizes + 1) / 2
    return shared[group]


def rank_correlation(ranks: Floats, other: Floats) -> float | None:
    """Spearman's: the correlation of two `mean_ranks`. None if either ties everywhere."""
    a, b = ranks - ranks.mean(), other - other.mean()
    spread = np.sqrt((a @ a) * (b @ b))
    return float(np.clip(a @ b / spread, -1, 1)) if spread else None


def bin_overlap(bins: Ints, other: Ints, count: int) -> Ints:
    """(count, count): how many samples are in each pair of bins, both numbered from 1."""
    pairs = (bins.astype(np.int64) - 1) * count + other - 1
    return np.bincount(pairs, minlength=count**2).reshape(count, count)
