"""Task difficulty and task pacing (Akl et al., arXiv:2411.17292). Tasks and stages count from 0."""

import math

import numpy as np

from stepwell.curriculum.types import Array, Floats, Ints

WINDOW = (0.1, 0.1, 0.3, 0.5)
"""The paper's weights of a stage's four movements, from the oldest."""


def pooled(sizes: Ints, least: int) -> Ints:
    """Each label's task, from the labels' training sizes. Those under `least` share the last.

    A label with no sample is no task (-1), unless there is such a pool to put it in.
    """
    own = sizes >= max(1, least)
    return np.where(own, np.cumsum(own) - 1, own.sum() if sizes[~own].any() else -1)


def histograms(losses: Array, tasks: Ints, count: int, bins: int) -> tuple[Ints, Floats]:
    """From (epochs, samples) losses: (epochs, count, bins) counts on one grid, and its edges."""
    edges = np.linspace(float(losses.min()), float(losses.max()), bins + 1)
    cells = np.searchsorted(edges[1:-1], losses, side="right") + bins * tasks
    counts = np.stack([np.bincount(epoch, minlength=count * bins) for epoch in cells])
    return counts.reshape(len(losses), count, bins), edges


def transport_costs(before: Array, after: Array, positions: Floats, power: int = 2) -> Floats:
    """For each row of two (tasks, bins) histograms, the least mean |distance|^power to move it."""
    from ot import wasserstein_1d

    support = np.repeat(positions[:, None], len(before), axis=1)
    u, v = ((rows / rows.sum(axis=1, keepdims=True)).T for rows in (before, after))
    return np.asarray(wasserstein_1d(support, support, u, v, p=power, require_sort=False))


def window(movements: int) -> Floats:
    """The paper's weights, spread over any number of movements with the same running total."""
    totals = np.cumsum([0, *WINDOW])
    weights: Floats = np.diff(np.interp(np.linspace(0, 4, movements + 1), range(5), totals))
    return weights


def difficulty(counts: Ints, edges: Floats, power: int = 2) -> Floats:
    """Each task's weighted sum of its movements between a stage's consecutive epochs."""
    centres, count = (edges[:-1] + edges[1:]) / 2, counts.shape[1]
    before, after = (part.reshape(-1, len(centres)) for part in (counts[:-1], counts[1:]))
    movements = transport_costs(before, after, centres, power).reshape(-1, count)
    return np.asarray(window(len(movements)) @ movements)


def stage_shares(start: float, growth: float, decremental: bool = False) -> list[float]:
    """p(r) = min(1, start + (1 - start) r / growth), or max(0, 1 - (1 - start) r / growth)."""
    steps = [(1 - start) * stage / growth for stage in range(math.ceil(growth) + 1)]
    return [round(max(0, 1 - step) if decremental else min(1, start + step), 12) for step in steps]


def tasks_taken(sizes: Ints, share: float, pace_by: str) -> int:
    """How many of the ranked tasks, whose `sizes` these are, a stage trains on: at least one."""
    if pace_by == "tasks":
        return min(len(sizes), math.floor(round(share * len(sizes), 9)) + 1)
    return int(np.searchsorted(np.cumsum(sizes), round(share * int(sizes.sum()), 6))) + 1
