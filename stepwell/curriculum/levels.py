"""Accuracy on the test levels L1..LK, and the score's check."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stepwell.curriculum.statistics import wilson
from stepwell.curriculum.types import Array, Floats, Ints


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


def check_levels(by_seed: Sequence[Sequence[float]], sizes: Sequence[int]) -> LevelCheck:
    """Judge the baseline's level accuracies, averaged over its seeds.

    Every seed answers the same test samples, so a level's interval counts its samples once.
    """
    accuracy = [float(share) for share in np.mean(by_seed, axis=0)]
    intervals = [wilson(share, size) for share, size in zip(accuracy, sizes, strict=True)]
    rises = [n for n, (a, b) in enumerate(pairwise(accuracy), 1) if b >= a - 1e-12]
    if rises:
        steps = ", ".join(f"from L{n} to L{n + 1}" for n in rises)
        text = f"The score fails its check: the baseline's accuracy does not fall {steps}."
        if all(accuracy[n] == 1 for n in rises):
            text += (
                " It gets all of those levels right, so the data is too easy to tell them apart."
            )
    else:
        text = (
            "The score passes its check: the baseline's accuracy falls at every level, "
            f"from {accuracy[0]:.1%} on L1 to {accuracy[-1]:.1%} on L{len(accuracy)}."
        )
    return LevelCheck(not rises, accuracy, intervals, list(sizes), len(by_seed), text)
