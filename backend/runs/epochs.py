"""A run's epochs, viewed on the levels of a scoring."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.per_sample import counts_within, unpacked
from stepwell.arrays.questions import Questions
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.db.tables import EpochRow, Json, Scoring
from stepwell.curriculum.answers import ANSWER_TYPES
from stepwell.curriculum.levels import level_accuracy
from stepwell.curriculum.types import Array, Ints

RECORDED = ("epoch", "lr", "samples", "updates", "train_loss", "train_accuracy", "test_loss")


class Levels:
    """The parts of a test set: a scoring's levels, or for questions the answer types that it has.

    A scoring has none until it finishes, or if it has no test scores.
    """

    def __init__(self, files: Files, scoring: Scoring | None, data: Snapshot | None = None) -> None:
        self._graded = bool(data and data.questions)
        self.names = [f"L{n + 1}" for n in range(scoring.job.spec["bins"] if scoring else 0)]
        columns = scoring.job.result.get("columns", {}).get("test") if scoring else None
        self.of_samples: Ints | None = files.load(columns["bin"]) if columns else None
        self.key = (files, columns and columns["bin"], data.key if data and self._graded else None)
        if data and data.questions:
            types = Questions(files, data)["answer_type"][files.load(data.splits["test"])]
            present, places = np.unique(types, return_inverse=True)
            self.names, self.of_samples = [ANSWER_TYPES[n] for n in present], places + 1

    @property
    def sizes(self) -> list[int]:
        return [] if self.of_samples is None else np.bincount(self.of_samples)[1:].tolist()

    def accuracy(self, rows: Sequence[EpochRow]) -> list[list[float] | None]:
        if self.of_samples is None or not rows:
            return [None] * len(rows)
        marks, count = [row.correct for row in rows], len(self.names)
        if self._graded:
            shares = level_accuracy(
                unpacked(marks, len(self.of_samples), True), self.of_samples, count
            )
        else:
            levels = self.of_samples == np.arange(1, count + 1)[:, None]
            shares = counts_within(marks, levels) / levels.sum(axis=1)
        return list(shares.tolist())


def marks_of(rows: Sequence[EpochRow], data: Snapshot) -> Array:
    """(rows, test samples), from 0 for wrong to 1 for right."""
    return unpacked([row.correct for row in rows], data.sizes["test"], bool(data.questions))


def epoch_records(rows: Sequence[EpochRow], levels: Levels) -> list[Json]:
    values = attrgetter(*RECORDED)
    return [
        dict(zip(RECORDED, values(row), strict=True), accuracy=row.accuracy, levels=by)
        for row, by in zip(rows, levels.accuracy(rows), strict=True)
    ]
