"""Accuracy on the test levels L1..LK, and the score's check."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stepwell.curriculum.statistics import ROUNDING, wilson
from stepwell.curriculum.types import Array, Floats, Ints

CEILING = 0.95


def level_accuracy(correct: Array, levels: Ints, count: int) -> Floats:
    """(E, count) accuracies from (E, N) right-or-wrong and each sample's level, from 1."""
    columns = [correct[:, levels == level].mean(axis=1) for level in range(1, count + 1)]
    return np.stack(columns, axis=1)


@dataclass(frozen=True)
class LevelCheck:
    """Whether a model trained without a curriculum finds each level harder than the last."""

    passed: bool
    accuracy: list[float]
    intervals: list[tuple[float, float]]
    sizes: list[int]
    seeds: int
    text: str
    judged: bool = True
    """False where every level is at the ceiling, so that the score neither passes nor fails."""


def check_levels(by_seed: Sequence[Sequence[float]], sizes: Sequence[int]) -> LevelCheck:
    """Judge the baseline's level accuracies, averaged over its seeds.

    Every seed answers the same test samples, so a level's interval counts its samples once.
    Two levels are at the ceiling if both have an accuracy of at least CEILING and their intervals
    overlap. A model has no room to do better on one of them, so that step need not fall.
    """
    accuracy = [float(share) for share in np.mean(by_seed, axis=0)]
    intervals = [wilson(share, size) for share, size in zip(accuracy, sizes, strict=True)]
    steps = range(1, len(accuracy))
    falls = {n for n in steps if accuracy[n] < accuracy[n - 1] - ROUNDING}
    at_ceiling = [
        n
        for n, ((low, high), (next_low, next_high)) in enumerate(pairwise(intervals), 1)
        if min(accuracy[n - 1 : n + 1]) >= CEILING - ROUNDING
        and low <= next_high
        and next_low <= high
    ]
    skipped = [] if len(falls) == len(steps) else at_ceiling
    rises = [n for n in steps if n not in falls and n not in skipped]
    judged = not skipped or len(skipped) < len(steps)
    if not judged:
        text = (
            f"The score cannot be checked: the baseline is at the ceiling, {CEILING:.0%} or more, "
            "on every level, so the data is too easy to tell them apart."
        )
    elif rises:
        text = f"The score fails its check: the baseline's accuracy does not fall {_steps(rises)}."
    else:
        text = (
            "The score passes its check: the baseline's accuracy falls at every level"
            f"{' below the ceiling' * bool(skipped)}, "
            f"from {accuracy[0]:.1%} on L1 to {accuracy[-1]:.1%} on L{len(accuracy)}."
        )
    if skipped and judged:
        text += (
            f" It is not compared {_steps(skipped)}, where both levels are at the ceiling: "
            f"{CEILING:.0%} or more, with overlapping intervals."
        )
    passed = judged and not rises
    return LevelCheck(passed, accuracy, intervals, list(sizes), len(by_seed), text, judged)


def _steps(firsts: Sequence[int]) -> str:
    return ", ".join(f"from L{n} to L{n + 1}" for n in firsts)
