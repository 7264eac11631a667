"""From a task study's settings to the rules of one arm, and what they need of the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from stepwell.curriculum.question_types import GROUPS, group_of
from stepwell.curriculum.task_pacing import TaskRules
from stepwell.curriculum.types import Ints
from stepwell.errors import FieldError, suggest
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.arms import RANKINGS, order_of
from stepwell.study.design import Cell, Design

PACED_BY = (
    "warmup_epochs",
    "stage_epochs",
    "start",
    "growth",
    "pacing",
    "pace_by",
    "min_task_size",
)


def rules_of(cell: Cell, arm: str) -> TaskRules:
    """Until `with_labels`, a group holds its own number."""
    given = cell.tasks
    if arm not in RANKINGS:
        order = tuple((number,) for number in order_of(arm, cell.bins))
        return TaskRules("groups", batches=given.batches, groups=order)
    used = [*PACED_BY, "batches"]
    used += {"random": [], "mean-loss": ["histogram_bins"]}.get(
        RANKINGS[arm], ["histogram_bins", "cost"]
    )
    own = {name: getattr(given, name) for name in used}
    return TaskRules(RANKINGS[arm], arm == "dynamic-forward", **own)


def uses_groups(design: Design) -> bool:
    """Whether an arm adds the cell's own groups."""
    arms = (arm for arm in map(design.arm, design.arms) if "tasks.groups" not in arm.changes)
    return design.subject != SAMPLES and any(a.like == "fixed" or a.like.isdigit() for a in arms)


def group_names(cell: Cell) -> list[str]:
    named = cell.tasks.named_groups
    return [group[0] + ", …" * (len(group) > 1) for group in named] or list(GROUPS)


def groups_of(cell: Cell, names: Sequence[str], labels: Ints) -> list[tuple[int, ...]]:
    """Each group's labels that have training samples, so a group may be empty."""
    present, named = np.unique(labels).tolist(), cell.tasks.named_groups
    if not named and cell.subject == QUESTIONS:
        return [tuple(n for n in present if group_of(names[n]) == g) for g in range(len(GROUPS))]
    counts = Counter(name for group in named for name in group)
    reasons = [
        *["Put the classes into two or more groups, such as: cat, dog | car."] * (len(named) < 2),
        *(f"“{name}” is not known. {suggest(name, names)}" for name in counts if name not in names),
        *(f"“{name}” is listed twice." for name, count in counts.items() if count > 1),
        *(f"“{names[n]}” is in no group." for n in present if names[n] not in counts),
    ]
    if reasons:
        raise FieldError({"tasks.groups": reasons[0]})
    return [tuple(n for n in present if names[n] in group) for group in named]


def with_labels(rules: TaskRules, cell: Cell, names: Sequence[str], labels: Ints) -> TaskRules:
    """The rules for this training set, in which a group with no samples is left out."""
    epochs = cell.student.epochs
    if not rules.groups:
        if epochs != (needed := cell.tasks.stage_ends[-1]):
            reason = f"The warm-up and the stages of the tasks take {needed}. Leave this out."
            raise FieldError({"student.epochs": reason})
        return rules
    every = groups_of(cell, names, labels)
    groups = tuple(filter(None, (every[number - 1] for (number,) in rules.groups)))
    if epochs < len(groups):
        raise FieldError({"student.epochs": f"{len(groups)} groups need as many epochs."})
    return replace(rules, groups=groups)


def check_restarts(cell: Cell) -> None:
    lengths = {b - a for a, b in pairwise([0, *cell.stage_ends])}
    if cell.student.lr_schedule == "stage-cosine" and cell.warms_up and len(lengths) > 1:
        raise FieldError({"student.lr_schedule": "It needs a warm-up as long as a stage."})
