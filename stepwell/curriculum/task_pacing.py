"""A task curriculum: which tasks' samples each epoch trains on, given their losses."""

import math
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from stepwell.curriculum import tasks
from stepwell.curriculum.pacing import draw, shuffles, stage_epochs
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array, Floats, Ints


@dataclass(frozen=True)
class TaskRules:
    ranking: str
    """`transport`, `mean-loss`, `random` or `groups`."""
    easiest_first: bool = False
    warmup_epochs: int = 5
    stage_epochs: int = 5
    start: float = 0.1
    growth: float = 4.5
    pacing: str = "incremental"
    pace_by: str = "tasks"
    min_task_size: int = 50
    histogram_bins: int = 100
    cost: str = "squared"
    batches: str = "mixed"
    groups: tuple[tuple[int, ...], ...] = ()
    """For the ranking `groups`: the labels of each, in the order in which they are added."""

    @property
    def follows_losses(self) -> bool:
        return self.ranking in ("transport", "mean-loss")

    @property
    def shares(self) -> list[float]:
        return tasks.stage_shares(self.start, self.growth, self.pacing == "decremental")

    def stages(self, epochs: int) -> list[range]:
        """The epochs of each stage. Unless the tasks come in groups, the first is the warm-up."""
        if self.groups:
            return stage_epochs(epochs, len(self.groups))
        ends = [self.warmup_epochs + n * self.stage_epochs for n in range(len(self.shares) + 1)]
        return [range(*pair) for pair in pairwise([0, *ends])]


@dataclass(frozen=True)
class Measured:
    """What a stage's losses showed."""

    counts: Ints
    """(epochs, tasks, bins)."""
    edges: Floats
    difficulty: Floats
    mean_loss: Floats


class TaskPaced:
    """With `equal_updates`, every epoch has as many batches as a pass over all the samples."""

    def __init__(
        self, labels: Ints, rules: TaskRules, epochs: int, batch_size: int, equal_updates: bool,
        streams: Streams,
    ) -> None:  # fmt: skip
        self.rules, self.stages, self._streams = rules, rules.stages(epochs), streams
        self._batch_size, self._equal_updates = batch_size, equal_updates
        # In groups, every label is a task of its own, under its own number.
        pools = tasks.pooled(np.bincount(labels), rules.min_task_size)
        self.tasks: Ints = labels if rules.groups else pools[labels]
        self.sizes = np.bincount(self.tasks)
        self.state: dict[str, Array] = {"ranking": np.arange(len(self.sizes))}
        """All that a resumed run needs."""
        if rules.follows_losses:
            self.state["losses"] = np.zeros((max(map(len, self.stages)), len(labels)), np.float32)

    def stage_of(self, epoch: int) -> int:
        return next(number for number, stage in enumerate(self.stages) if epoch in stage)

    def in_use(self, epoch: int) -> Ints:
        """The tasks of an epoch in the current stage, in ranked order."""
        rules, stage = self.rules, self.stage_of(epoch)
        if rules.groups:
            return np.concatenate(rules.groups[: stage + 1])
        if stage == 0:
            return np.arange(len(self.sizes))
        ranking = self.state["ranking"]
        if rules.ranking == "random":
            ranking = self._streams.permutation(len(self.sizes), "tasks", stage)
        taken = tasks.tasks_taken(self.sizes[ranking], rules.shares[stage - 1], rules.pace_by)
        return ranking[:taken]

    def segments(self, epoch: int) -> list[Ints]:
        """The epoch's samples in training order. No batch spans two segments."""
        in_use = self.in_use(epoch)
        pool = np.flatnonzero(np.isin(self.tasks, in_use))
        if self.rules.batches == "mixed" or not (self.rules.groups or self.stage_of(epoch)):
            drawn = len(self.tasks) if self._equal_updates else len(pool)
            return [draw(pool, drawn, self._streams, epoch)]
        passes = (self._by_task(own, in_use) for own in shuffles(pool, self._streams, epoch))
        batches = next(passes)
        if not self._equal_updates:
            return batches
        whole, rest = divmod(math.ceil(len(self.tasks) / self._batch_size), len(batches))
        # A pass that does not fit loses batches at random. Its end would always be the same tasks.
        kept = np.sort(self._streams.permutation(len(batches), "batches", epoch)[:rest])
        return [*chain.from_iterable(islice(passes, whole)), *(batches[n] for n in kept)]

    def _by_task(self, shuffle: Ints, in_use: Ints) -> list[Ints]:
        their_tasks, size = self.tasks[shuffle], self._batch_size
        by_task = (shuffle[their_tasks == task] for task in in_use)
        return [own[at : at + size] for own in by_task for at in range(0, len(own), size)]

    def observe(self, epoch: int, losses: Array) -> Measured | None:
        """Take every sample's loss after an epoch. At a stage's end, rank the tasks again."""
        rules, stage = self.rules, self.stages[self.stage_of(epoch)]
        self.state["losses"][epoch - stage.start] = losses
        if epoch != stage[-1]:
            return None
        seen = self.state["losses"][: len(stage)]
        counts, edges = tasks.histograms(seen, self.tasks, len(self.sizes), rules.histogram_bins)
        difficulty = mean_loss = np.bincount(self.tasks, seen[-1]) / self.sizes
        if rules.ranking == "transport":
            difficulty = tasks.difficulty(counts, edges, 2 if rules.cost == "squared" else 1)
        keys = difficulty if rules.easiest_first else -difficulty
        self.state["ranking"] = np.argsort(keys, kind="stable")
        return Measured(counts, edges, difficulty, mean_loss)

    def expected_in_use(self, epoch: int) -> int:
        """The samples in use. Where losses will choose the tasks, it is about that many."""
        rules, stage = self.rules, self.stage_of(epoch)
        if not (rules.follows_losses and stage):
            return int(self.sizes[self.in_use(epoch)].sum())
        share = rules.shares[stage - 1]
        if rules.pace_by == "tasks":
            share = tasks.tasks_taken(self.sizes, share, "tasks") / len(self.sizes)
        return max(int(self.sizes.min()), round(share * len(self.tasks)))
