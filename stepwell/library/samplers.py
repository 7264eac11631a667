"""Samplers for a PyTorch `DataLoader`. They draw with the code that the workers draw with."""

import hashlib
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stepwell.curriculum.bins import bin_sizes, groups_for
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError
from stepwell.keys import key_of
from stepwell.library.given import (
    FileList,
    Values,
    as_array,
    as_groups,
    as_indices,
    as_names,
    as_numbers,
)
from stepwell.library.measuring import Scores, ranks_from
from stepwell.library.orders import Order, cell_from, read_order
from stepwell.library.sampler_checks import SamplerChecks
from stepwell.methods import METHODS
from stepwell.methods.base import Batch, Rule
from stepwell.study.plans import Plan
from stepwell.study.settings import OPTIONS

if TYPE_CHECKING:
    from torch import Tensor


def _process_group() -> Any:
    """`torch.distributed`, once the user's code has started it."""
    group = sys.modules.get("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None


def _gathered(indices: Values, losses: Values, count: int) -> tuple[Ints, Array]:
    """The indices and the losses of all processes."""
    own = as_array(indices, "indices"), as_array(losses, "losses")
    parts = [own]
    if group := _process_group():
        parts *= group.get_world_size()
        group.all_gather_object(parts, own)
    samples = [as_indices(part, "indices", count) for part, _ in parts]
    values = [as_numbers(part, "losses", len(whose)) for whose, part in parts]
    return np.concatenate(samples), np.concatenate(values)


class EpochSampler:
    """Process r of W takes every W-th sample. The last few come twice, so that shards are equal."""

    _heard = 0
    """The epochs whose losses are known. Released pickles have it under this name."""

    def __init__(self, order: Order, rank: int | None, world_size: int | None) -> None:
        if (rank is None) != (world_size is None) or not 0 <= (rank or 0) < (
            1 if world_size is None else world_size
        ):
            raise InputError("Give both rank and world_size, with the rank from 0 and below it.")
        self._order, self._shard = order, None if rank is None else (rank, world_size or 1)
        self._drawn: Ints | None = None
        self._spent = False
        self.epoch, self.epochs = 0, order.plan.recipe.epochs

    def set_epoch(self, epoch: int) -> None:
        """From 0. Call it before each epoch."""
        if self._observer and epoch not in (self.epoch, self._heard):
            raise InputError(
                f"Epoch {self._heard} comes next. Call observe after each epoch, and to resume, "
                "load_state_dict."
            )
        if not 0 <= epoch < self.epochs:
            raise InputError(f"This curriculum has the epochs 0 to {self.epochs - 1}, not {epoch}.")
        if epoch != self.epoch:
            self.epoch, self._drawn = int(epoch), None
        self._spent = False
        self._checks.on_set_epoch(self.epoch, self._length)

    @property
    def in_use(self) -> int:
        """The distinct samples of this epoch, over all processes."""
        return len(np.unique(self._samples()))

    def __len__(self) -> int:
        self._checks.on_len(self.epoch, length := self._length())
        return length

    def __iter__(self) -> Iterator[int]:
        rank, processes = self._own_shard()
        epoch, length, given = self.epoch, self._length(), 0
        self._checks.on_start(epoch, processes, again=self._spent)
        try:
            for index in np.resize(self._samples(), length * processes)[rank::processes].tolist():
                if self.epoch != epoch:
                    self._checks.on_overtaken(epoch, self.epoch)
                given += 1
                # Not after the loop, whose end a trainer that counts its steps never reaches.
                self._spent = given == length
                yield index
        finally:
            self._checks.on_stop(epoch, given, length)

    def observe(self, losses: Values, indices: Values | None = None) -> None:
        """After each epoch: every training sample's loss in eval mode, whether in use or not.

        With `indices`, the losses are of those samples. Under `torch.distributed`, every process
        then gives its own part, and they are joined. An arm that follows the losses of the
        training pass needs only those of the samples drawn.
        """
        count = len(self._order.labels)
        samples: Ints
        if indices is None:
            samples, values = np.arange(count), as_numbers(losses, "losses", count)
        else:
            samples, values = _gathered(indices, losses, count)
        if self._order.rule.observes != "training":
            every = np.full(count, np.nan)
            every[samples] = values
            if missing := int(np.isnan(every).sum()):
                raise InputError(
                    f"{missing:,} of the {count:,} samples have no loss. All need one."
                )
            samples, values = np.arange(count), every
        if rule := self._observer:
            if self._heard > self.epoch:
                raise InputError(
                    f"Epoch {self.epoch} has its losses already. Give them all at once."
                )
            # This epoch's samples are those from before the rule has seen its losses.
            self._samples()
            rule.observe(self.epoch, samples, values)
            self._heard = self.epoch + 1

    def weighted_losses(
        self, losses: "Tensor", indices: "Tensor", logits: "Tensor", targets: "Tensor"
    ) -> "Tensor":
        """A batch's per-sample losses as the arm weighs them. Train on their mean."""
        return self._order.rule.weighted_losses(Batch(self.epoch, indices, losses, logits, targets))

    def state_dict(self) -> dict[str, Any]:
        """Plain values. A sampler that loads them stands at the start of this epoch.

        After the epoch's `observe`, one that follows losses stands at the start of the next.
        """
        arrays = self._observer.state if self._observer else {}
        learnt = {"heard": self._heard, "arrays": {name: a.tolist() for name, a in arrays.items()}}
        return {"curriculum": self._identity(), "epoch": self.epoch} | learnt

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state.get("curriculum") != self._identity():
            raise InputError("That state is of a sampler with other samples or settings.")
        self.epoch, self._drawn, self._spent = state["epoch"], None, False
        self._checks.on_load_state(self.epoch)
        if rule := self._observer:
            for name, array in rule.state.items():
                array[...] = state["arrays"][name]
            self._heard = state["heard"]
            self.epoch = min(self._heard, self.epochs - 1)

    @property
    def _observer(self) -> Rule | None:
        """The rule, if it follows losses and does not replay a finished run."""
        rule = self._order.rule
        return rule if rule.observes and self._order.rankings is None else None

    @cached_property
    def _checks(self) -> SamplerChecks:
        """Made on first use, since a pickled sampler may have none."""
        return SamplerChecks()

    def _length(self) -> int:
        return math.ceil(len(self._samples()) / self._own_shard()[1])

    def _samples(self) -> Ints:
        if self._drawn is None:
            self._drawn = self._order.samples(self.epoch)
        return self._drawn

    def _own_shard(self) -> tuple[int, int]:
        group = _process_group()
        return self._shard or ((group.get_rank(), group.get_world_size()) if group else (0, 1))

    def _identity(self) -> str:
        arrays = (self._order.labels, self._order.ranks, self._order.places)
        digests = [
            hashlib.sha256(a.astype("<i8").tobytes()).hexdigest() for a in arrays if a is not None
        ]
        return key_of(plan=self._order.plan.to_json(), arrays=digests)


class CurriculumSampler(EpochSampler):
    """The samples of one arm. `scores` are those of `score`, or any in which higher is harder.

    The keywords are the settings of a study file's `[curriculum]`, and `options` are the arm's own.
    """

    def __init__(
        self,
        scores: Scores | Values,
        epochs: int,
        *,
        arm: str = "curriculum",
        seed: int = 0,
        bins: int = 5,
        balance: str = "global",
        budget: str = "epochs",
        pacing: str = "stages",
        start: float | None = None,
        ramp: float | None = None,
        keep: float | None = None,
        labels: Values | None = None,
        options: Mapping[str, object] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if arm in METHODS and "samples" not in METHODS[arm].selects:
            raise InputError(f"“{arm}” orders tasks, which TaskSampler does.")
        ranks = ranks_from(scores)
        rules = {"bins": bins, "balance": balance, "budget": budget, "pacing": pacing}
        rules |= {"start": start, "ramp": ramp, "keep": keep}
        if options and arm not in OPTIONS:
            raise InputError(f"“{arm}” has no options of its own.")
        own = {arm: options} if options else {}
        cell, arm = cell_from(
            arm, seed, {"curriculum": rules, "student": {"epochs": epochs}, **own}
        )
        labels = scores.labels if labels is None and isinstance(scores, Scores) else labels
        if labels is None and cell.curriculum.balance == "class":
            raise InputError("Balancing by class needs the labels.")
        classes = (
            np.zeros_like(ranks) if labels is None else as_groups(labels, "labels", len(ranks))[0]
        )
        if 0 in bin_sizes(groups_for(classes, cell.curriculum.balance), cell.bins):
            raise InputError(f"These {len(ranks):,} samples cannot fill {cell.bins} bins.")
        plan = Plan.of_student(cell, arm, int(seed))
        columns = scores.all if isinstance(scores, Scores) and plan.rule.needs_scores else None
        super().__init__(Order(plan, classes, ranks, scores=columns), rank, world_size)

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        files: FileList | None = None,
        *,
        seed: int | None = None,
        epochs: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> "CurriculumSampler":
        """The curriculum from a run's page. With its own seed and epochs, it repeats that run's.

        It yields indices into `files`, or without them into the training split.
        """
        order = read_order(Path(path), None if files is None else as_names(files), seed, epochs)
        EpochSampler.__init__(sampler := cls.__new__(cls), order, rank, world_size)
        return sampler


class TaskSampler(EpochSampler):
    """Trains on a growing share of the tasks. `tasks` has each sample's, as a number or a name.

    The keywords are the settings of a study file's `[tasks]`. They decide `epochs`, which only
    `fixed` and `baseline` can be given.
    """

    def __init__(
        self,
        tasks: Values,
        *,
        arm: str = "dynamic",
        seed: int = 0,
        epochs: int | None = None,
        budget: str = "epochs",
        warmup_epochs: int | None = None,
        stage_epochs: int | None = None,
        pace_by: str | None = None,
        pacing: str | None = None,
        start: float | None = None,
        growth: float | None = None,
        min_task_size: int | None = None,
        histogram_bins: int | None = None,
        cost: str | None = None,
        groups: Sequence[Sequence[object]] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        labels, self._names = as_groups(tasks, "tasks")
        rules: dict[str, Any] = {
            "warmup_epochs": warmup_epochs, "stage_epochs": stage_epochs, "pace_by": pace_by,
            "pacing": pacing, "start": start, "growth": growth, "min_task_size": min_task_size,
            "histogram_bins": histogram_bins, "cost": cost,
            "groups": groups and list(map(list, groups)),
        }  # fmt: skip
        sections = {"tasks": rules, "curriculum": {"budget": budget}, "student": {"epochs": epochs}}
        cell, arm = cell_from(arm, seed, sections)
        plan = Plan.of_student(cell, arm, int(seed))
        plan = replace(plan, rule=plan.rule.for_data(cell, self._names, labels))
        super().__init__(Order(plan, labels), rank, world_size)

    @property
    def tasks_in_use(self) -> list[str]:
        return [self._names[label] for label in np.unique(self._order.labels[self._samples()])]
