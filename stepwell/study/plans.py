"""A run's plan: all that decides its numbers, apart from its data and its bins."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stepwell.curriculum import bins, pacing
from stepwell.curriculum.folds import folds_of
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Ints
from stepwell.study.arms import UNPACED, order_of
from stepwell.study.design import Cell
from stepwell.study.settings import Recipe, Teacher, off_default, recipe_of
from stepwell.study.teachers import fold_count


@dataclass(frozen=True)
class Timetable:
    """A run's epochs, known before it starts. Each list has one entry an epoch."""

    in_use: list[int]
    drawn: list[int]
    updates: list[int]
    lr: list[float]


@dataclass(frozen=True)
class Plan:
    """A setting that cannot matter to a run stays at its default, so that the run is shared."""

    role: str
    seed: int
    recipe: Recipe
    order: tuple[int, ...] = (1,)
    random_bins: bool = False
    balance: str = "global"
    budget: str = "epochs"
    restarts: int = 1
    fraction: float = 1.0
    folds: int = 1
    fold: int = 0
    """Of `folds`, the one that this teacher leaves out and then scores."""

    @classmethod
    def of_teacher(cls, teacher: Teacher, fold: int = 0) -> "Plan":
        recipe, share, folds = recipe_of(teacher), teacher.fraction, fold_count(teacher)
        return cls("teacher", teacher.seed, recipe, fraction=share, folds=folds, fold=fold)

    @classmethod
    def of_student(cls, cell: Cell, arm: str, seed: int) -> "Plan":
        recipe, rules = recipe_of(cell.student), cell.curriculum
        restarts = rules.bins if cell.student.lr_schedule == "stage-cosine" else 1
        if arm in UNPACED:
            return cls("student", seed, recipe, restarts=restarts)
        order = order_of(arm, rules.bins)
        return cls(
            "student", seed, recipe, order, arm == "pacing", rules.balance, rules.budget, restarts
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Plan":
        recipe, order = Recipe(**stored["recipe"]), tuple(stored.get("order", [1]))
        return replace(cls(**stored), recipe=recipe, order=order)

    def to_json(self) -> dict[str, Any]:
        """The canonical form, which keys are made from."""
        return off_default(self) | {"recipe": off_default(self.recipe)}

    @property
    def streams(self) -> Streams:
        return Streams(self.role, self.seed)

    @property
    def needs_scores(self) -> bool:
        return len(self.order) > 1 and not self.random_bins

    def timetable(self, labels: Ints) -> Timetable:
        """The epochs of this plan on a training set with these labels."""
        if self.role == "teacher":
            sizes = [len(self.arrivals(labels, None))]
        else:
            sizes = bins.bin_sizes(bins.groups_for(labels, self.balance), len(self.order))
        in_use = pacing.samples_in_use(sizes, self.order, self.recipe.epochs)
        drawn = pacing.samples_drawn(in_use, self.budget)
        updates = [math.ceil(count / self.recipe.batch_size) for count in drawn]
        rates = pacing.learning_rates(self.recipe.lr, self.recipe.epochs, self.restarts)
        return Timetable(in_use, drawn, updates, rates)

    def arrivals(self, labels: Ints, scored_bins: Ints | None) -> Ints:
        """The training samples, in the order in which they come into use."""
        if self.random_bins:
            ranks = self.streams.permutation(len(labels), "bins")
            drawn = bins.cut(ranks, bins.groups_for(labels, self.balance), len(self.order))
            return pacing.arrival_order(drawn, self.order)
        if self.needs_scores:
            if scored_bins is None:
                raise ValueError("this plan orders the bins of a scoring, and got none")
            return pacing.arrival_order(scored_bins, self.order)
        seen = np.arange(len(labels))
        if self.folds > 1:
            seen = np.delete(seen, self.scored(labels))
        if self.fraction < 1:
            ranks = self.streams.permutation(len(labels), "fraction")
            seen = seen[bins.stratified_share(ranks[seen], labels[seen], self.fraction)]
        return seen

    def scored(self, labels: Ints) -> Ints:
        """The training samples that a teacher scores: its own fold, which may be all of them."""
        return np.flatnonzero(folds_of(labels, self.folds, self.streams) == self.fold)
