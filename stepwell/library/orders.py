"""What the samplers draw from: a run's plan, from keywords or from a downloaded curriculum."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import index as index_of
from pathlib import Path
from typing import Any

import numpy as np

from stepwell.arrays.importing import FileNames
from stepwell.curriculum.pacing import Paced
from stepwell.curriculum.task_pacing import TaskPaced
from stepwell.curriculum.types import Ints
from stepwell.errors import FieldError, InputError
from stepwell.study.arms import BEFORE_REVIEW, LOGGED
from stepwell.study.design import Cell
from stepwell.study.plans import Plan
from stepwell.study.reading import SEED, read_design
from stepwell.study.settings import CATALOGUE
from stepwell.study.values import read_value
from stepwell.tables import listed


def cell_from(arm: str, seed: int, sections: Mapping[str, Mapping[str, Any]]) -> tuple[Cell, str]:
    """Keywords are read as a study file is. Returns the settings, and the arm's usual spelling."""
    given = {
        name: {k: v for k, v in own.items() if v is not None} for name, own in sections.items()
    }
    try:
        design = read_design({"name": "-", "dataset": "-", "seeds": [seed], "arms": [arm]} | given)
    except FieldError as error:
        raise FieldError(
            {path.rpartition(".")[2]: why for path, why in error.fields.items()}
        ) from None
    if design.run_count > 1 or design.arms[0] in (BEFORE_REVIEW, LOGGED):
        raise InputError(
            "A sampler takes one arm that Stepwell paces, and one value of each setting."
        )
    return next(design.cells()), design.arms[0]


@dataclass(frozen=True)
class Order:
    """A curriculum that is settled for every epoch."""

    plan: Plan
    labels: Ints
    ranks: Ints | None = None
    rankings: Sequence[Sequence[int]] | None = None
    """Of the tasks, as a run's losses had them at the end of each stage."""
    places: Ints | None = None
    """Where each sample stands in the user's dataset."""

    @cached_property
    def paced(self) -> Paced | TaskPaced:
        if self.plan.tasks:
            return self.plan.task_curriculum(self.labels)
        return self.plan.sample_curriculum(self.labels, self.ranks)

    def samples(self, epoch: int) -> Ints:
        if isinstance(paced := self.paced, Paced):
            found = paced.samples(epoch)
        else:
            if self.rankings and (stage := paced.stage_of(epoch)):
                paced.state["ranking"] = np.array(self.rankings[stage - 1])
            found = np.concatenate(paced.segments(epoch))
        return found if self.places is None else self.places[found]


def read_order(
    path: Path, files: Sequence[str] | None, seed: int | None, epochs: int | None
) -> Order:
    try:
        saved = json.loads(path.read_bytes(), parse_float=_whole_if_it_is)
        if index_of(saved["stepwell_curriculum"]) > 1:
            raise InputError(f"{path.name} is from a newer Stepwell. Upgrade this one.")
        plan, names, changes = Plan.from_json(saved["plan"]), saved["files"], saved["data"]
        keys = ("labels", "index", "ranks")
        labels, index, ranks = (np.array(saved[key] or [], np.int64) for key in keys)
        if {len(names), len(index), len(ranks) or len(index)} != {len(labels)}:
            raise ValueError("its lists differ in length")
        order = Order(plan, labels, ranks if len(ranks) else None, saved["rankings"], index)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name} is damaged, or is not the curriculum from the page of a run."
        ) from error
    if "noise" in changes:
        warnings.warn("That run had label noise. The sampler gives only its order.", stacklevel=3)
    places = index if files is None else _places(names, files)
    return replace(order, plan=_changed(plan, seed, epochs), places=places)


def _whole_if_it_is(text: str) -> float:
    """A program that saves the file again may write 10 as 10.0."""
    return int(number) if (number := float(text)).is_integer() else number


def _changed(plan: Plan, seed: int | None, epochs: int | None) -> Plan:
    if epochs not in (None, plan.recipe.epochs):
        epochs = read_value(CATALOGUE["student"]["epochs"], epochs)
        if plan.tasks and not plan.tasks.groups:
            raise InputError(f"The stages of this curriculum take {plan.recipe.epochs} epochs.")
        stages = len(plan.tasks.groups if plan.tasks else plan.order)
        if plan.pacing == "stages" and epochs < stages:
            raise InputError(f"{stages} stages need at least {stages} epochs.")
        plan = replace(plan, recipe=replace(plan.recipe, epochs=epochs), restarts=1)
    return plan if seed is None else replace(plan, seed=read_value(SEED, seed))


def _places(names: Sequence[str], files: Sequence[str]) -> Ints:
    """A file that the curriculum does not name, such as one of the test split, is never drawn."""
    found = list(map(FileNames(files).find, names))
    if missing := [name for name, places in zip(names, found, strict=True) if not places]:
        raise InputError(
            f"{len(missing):,} of the curriculum's {len(names):,} files are not among yours: "
            f"{listed(missing, 3)}. Yours are such as {listed(files, 1)}."
        )
    taken: dict[int, str] = {}
    for name, places in zip(names, found, strict=True):
        if places[1:]:
            raise InputError(f"“{name}” could be any of {listed([files[p] for p in places], 3)}.")
        if places[0] in taken:
            raise InputError(f"“{files[places[0]]}” could be “{name}” or “{taken[places[0]]}”.")
        taken[places[0]] = name
    return np.array(list(taken))
