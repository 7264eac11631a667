"""A run's epochs, viewed on the levels of a scoring."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stepwell.arrays.files import Files
from stepwell.backend.store.tables import EpochRow, Json, Scoring
from stepwell.curriculum.levels import level_accuracy
from stepwell.curriculum.pacing import stage_epochs
from stepwell.curriculum.types import Array, Ints

RECORDED = ("epoch", "lr", "samples", "updates", "train_loss", "train_accuracy", "test_loss")


class Levels:
    """A scoring's test levels. It has none until it finishes, or if it has no test scores."""

    def __init__(self, files: Files, scoring: Scoring | None) -> None:
        self._files = files
        self._columns = scoring.job.result.get("columns", {}).get("test") if scoring else None
        self.count: int = scoring.job.spec["bins"] if scoring else 0

    @cached_property
    def of_samples(self) -> Ints | None:
        return self._files.load(self._columns["bin"]) if self._columns else None

    @property
    def sizes(self) -> list[int]:
        return [] if self.of_samples is None else np.bincount(self.of_samples)[1:].tolist()

    def accuracy(self, rows: Sequence[EpochRow]) -> list[list[float] | None]:
        if self.of_samples is None or not rows:
            return [None] * len(rows)
        correct = correct_of(rows, len(self.of_samples))
        return list(level_accuracy(correct, self.of_samples, self.count).tolist())


def correct_of(rows: Sequence[EpochRow], count: int) -> Array:
    """(rows, test samples): 1 where the answer was right."""
    packed = np.stack([np.frombuffer(row.correct, dtype=np.uint8) for row in rows])
    return np.unpackbits(packed, axis=1, count=count)


def epoch_records(rows: Sequence[EpochRow], levels: Levels) -> list[Json]:
    return [
        {name: getattr(row, name) for name in RECORDED} | {"accuracy": row.accuracy, "levels": by}
        for row, by in zip(rows, levels.accuracy(rows), strict=True)
    ]


def stage_ends(epochs: int, stages: int) -> list[int]:
    """The last epoch of each stage, counted from 1."""
    return [stage.stop for stage in stage_epochs(epochs, stages) if stage]
