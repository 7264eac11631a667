"""A run's plan: all that decides its numbers, apart from its data and its bins."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from stepwell.curriculum import bins, pacing
from stepwell.curriculum.folds import folds_of
from stepwell.curriculum.pacing import Paced
from stepwell.curriculum.ramps import RAMPS, Ramp, ramped
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.task_pacing import TaskPaced, TaskRules
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.study import plugins
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.arms import LOGGED, PRUNING, RANDOM, UNPACED, order_of
from stepwell.study.design import Cell
from stepwell.study.settings import Recipe, Student, Teacher, off_default, recipe_of
from stepwell.study.task_arms import rules_of
from stepwell.study.teachers import fold_count

OUTLINE = 100
"""The epochs of a timetable that is only for estimates and for telling schedules apart."""


@dataclass(frozen=True)
class Timetable:
    """A run's epochs, known before it starts. Each list has one entry an epoch."""

    in_use: list[int]
    drawn: list[int]
    updates: list[int]
    lr: list[float]


@dataclass(frozen=True)
class Answering:
    """What a VQA model has beyond a recipe."""

    width: int = 0
    min_answer_count: int = 9
    weights: str = ""
    """Of a pretrained `lxmert`, which then has its own width."""
    revision: str = ""
    """Of weights in a folder."""

    @classmethod
    def of(cls, student: Student) -> "Answering":
        if student.model == "lxmert" and student.weights.lower() not in ("", "none"):
            return cls(0, student.min_answer_count, student.weights)
        return cls(student.width, student.min_answer_count)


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
    pacing: str = "stages"
    start: float = 0.0
    ramp: float = 0.0
    keep: float = 1.0
    where: float = 0.0
    """Where in the ranking the kept share lies, from 0 (easiest) to 1 (hardest)."""
    draws: int = 0
    """Under the budget "steps", the samples an epoch, if not those of the run's own data."""
    schedule: str = "cosine"
    tasks: TaskRules | None = None
    answering: Answering | None = None
    logged: bool = False
    """It is trained elsewhere, so all that is known of its recipe is the epochs."""

    @classmethod
    def of_teacher(cls, teacher: Teacher, fold: int = 0) -> "Plan":
        recipe, share, folds = recipe_of(teacher), teacher.fraction, fold_count(teacher)
        return cls("teacher", teacher.seed, recipe, fraction=share, folds=folds, fold=fold)

    @classmethod
    def of_student(cls, cell: Cell, arm: str, seed: int) -> "Plan":
        if arm == LOGGED:
            return cls("student", seed, Recipe(epochs=cell.student.epochs), logged=True)
        recipe, rules = recipe_of(cell.student), cell.curriculum
        schedule = cell.student.lr_schedule
        plain = cls(
            "student",
            seed,
            recipe,
            restarts=len(cell.stage_ends) if schedule == "stage-cosine" else 1,
            schedule=schedule.removeprefix("stage-"),
            answering=Answering.of(cell.student) if cell.subject == QUESTIONS else None,
        )
        if arm in UNPACED or (arm in PRUNING and rules.keep == 1):
            return plain
        if cell.subject != SAMPLES:
            return replace(plain, budget=rules.budget, tasks=rules_of(cell, arm))
        chosen = replace(
            plain, balance=rules.balance, budget=rules.budget, random_bins=arm in RANDOM
        )
        if arm in PRUNING:
            return replace(chosen, keep=rules.keep, where=PRUNING[arm])
        staged = replace(chosen, order=order_of(arm, rules.bins))
        if rules.pacing == "stages":
            return staged
        return replace(staged, pacing=rules.pacing, start=rules.start, ramp=rules.ramp)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Plan":
        recipe, order = Recipe(**stored["recipe"]), tuple(stored.get("order", [1]))
        plan = replace(cls(**stored), recipe=recipe, order=order)
        if "tasks" in stored:
            groups = tuple(map(tuple, stored["tasks"].get("groups", ())))
            plan = replace(plan, tasks=TaskRules(**stored["tasks"] | {"groups": groups}))
        if "answering" in stored:
            plan = replace(plan, answering=Answering(**stored["answering"]))
        return plan

    def to_json(self) -> dict[str, Any]:
        """The canonical form, which keys are made from."""
        own = off_default(self).items()
        return {name: off_default(value) if is_dataclass(value) else value for name, value in own}

    @property
    def streams(self) -> Streams:
        return Streams(self.role, self.seed)

    @property
    def needs_scores(self) -> bool:
        return (len(self.order) > 1 or self.keep < 1) and not self.random_bins

    def beginnings(self) -> list[tuple[int, Hashable]]:
        """For each stage of an order but its last: the epochs so far, and all that decides them."""
        steps: Sequence[Hashable]
        if self.tasks and self.tasks.groups:
            steps, rest = self.tasks.groups, replace(self, tasks=replace(self.tasks, groups=()))
        elif self.needs_scores and self.pacing == "stages":
            steps, rest = self.order, replace(self, order=())
        else:
            return []
        stages = enumerate(pacing.stage_epochs(self.recipe.epochs, len(steps))[:-1], 1)
        return [(stage.stop, (rest, len(steps), steps[:count])) for count, stage in stages]

    def timetable(self, labels: Ints, most: int | None = None) -> Timetable:
        """The epochs of this plan on a training set with these labels.

        A run of more than `most` epochs is squeezed into that many.
        """
        groups = bins.groups_for(labels, self.balance)
        epochs = min(self.recipe.epochs, most or self.recipe.epochs)
        if self.tasks:
            paced = self.task_curriculum(labels)
            stages = [stage for stage in paced.stages if stage]
            each = np.repeat([paced.expected_in_use(s.start) for s in stages], [*map(len, stages)])
            in_use = each[np.arange(epochs) * self.recipe.epochs // epochs].tolist()
        elif self.role == "teacher":
            in_use = [len(self.arrivals(labels, None))] * epochs
        elif self.keep < 1:
            in_use = [int(bins.share_sizes(groups, self.keep).sum())] * epochs
        elif self.pacing != "stages":
            in_use = ramped(ramp_named(self.pacing), self.start, self.ramp, epochs, len(labels))
        else:
            sizes = bins.bin_sizes(groups, len(self.order))
            in_use = pacing.samples_in_use(sizes, self.order, epochs)
        drawn = pacing.samples_drawn(in_use, self.budget, self.draws or len(labels))
        updates = [math.ceil(count / self.recipe.batch_size) for count in drawn]
        if self.schedule == "cosine":
            rates = pacing.learning_rates(self.recipe.lr, epochs, self.restarts)
        elif self.schedule == "warm-up":
            rates = pacing.warmed_up(self.recipe.lr, epochs)
        else:
            rates = [self.recipe.lr] * epochs
        return Timetable(in_use, drawn, updates, rates)

    def sample_curriculum(self, labels: Ints, ranks: Ints | None) -> Paced:
        times = self.timetable(labels)
        return Paced(self.arrivals(labels, ranks), times.in_use, times.drawn, self.streams)

    def task_curriculum(self, labels: Ints) -> TaskPaced:
        if self.tasks is None:
            raise ValueError("this plan orders no tasks")
        recipe, equal = self.recipe, self.budget == "steps"
        return TaskPaced(labels, self.tasks, recipe.epochs, recipe.batch_size, equal, self.streams)

    def arrivals(self, labels: Ints, ranks: Ints | None) -> Ints:
        """The training samples, in the order in which they come into use.

        `ranks` are those of a scoring, for a plan that `needs_scores`.
        """
        if self.random_bins:
            return self._by_rank(labels, self.streams.permutation(len(labels), "bins"))
        if self.needs_scores:
            if ranks is None:
                raise ValueError("this plan follows the ranks of a scoring, and got none")
            return self._by_rank(labels, ranks)
        seen = np.arange(len(labels))
        if self.folds > 1:
            seen = np.delete(seen, self.scored(labels))
        if self.fraction < 1:
            ranks = self.streams.permutation(len(labels), "fraction")
            seen = seen[bins.stratified_share(ranks[seen], labels[seen], self.fraction)]
        return seen

    def _by_rank(self, labels: Ints, ranks: Ints) -> Ints:
        groups, count = bins.groups_for(labels, self.balance), len(self.order)
        if self.keep < 1:
            return bins.pruned(ranks, groups, self.keep, self.where)
        cut = bins.cut(ranks, groups, count)
        if self.pacing == "stages":
            return pacing.arrival_order(cut, self.order)
        # A ramp stops inside bins, so the order within one counts: hardest first, if the bins are.
        within = -ranks if self.order == tuple(range(count, 0, -1)) else ranks
        turn = np.argsort(self.order)[cut - 1]
        return bins.interleaved(bins.ranks_of(turn * 2 * len(ranks) + within), groups)

    def scored(self, labels: Ints) -> Ints:
        """The training samples that a teacher scores: its own fold, which may be all of them."""
        return np.flatnonzero(folds_of(labels, self.folds, self.streams) == self.fold)


def ramp_named(name: str) -> Ramp:
    if not plugins.is_plugin(name):
        return RAMPS[name]
    function = plugins.function_of(plugins.PACINGS, name)

    def share(progress: float, start: float) -> float:
        if not (
            isinstance(found := function(progress, start), Real)
            and 0 <= round(float(found), 9) <= 1
        ):
            raise InputError(f"“{name}” gave {found!r} at {progress:g}, not a share from 0 to 1.")
        return float(found)

    return Ramp(share, name)
