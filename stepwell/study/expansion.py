"""A design becomes a graph of work: teacher → scoring → arms × seeds."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import FieldError
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.arms import BEFORE_REVIEW, LOGGED, blamed_on
from stepwell.study.data import LoadedDataset, derive
from stepwell.study.design import Cell, Design
from stepwell.study.jobs import (
    JobSpec,
    check_plugins,
    in_order,
    regions_for,
    reseeded,
    run_job,
    scoring_job,
)
from stepwell.study.models import VQA_MODELS
from stepwell.study.plans import Plan
from stepwell.study.settings import Curriculum, Data, Teacher
from stepwell.study.task_arms import check_restarts, with_labels


@dataclass(frozen=True)
class PlannedRun:
    """A study's place for one arm and seed in one cell: the run, and the levels to view it on."""

    cell: int
    arm: str
    seed: int
    run: JobSpec
    scoring: JobSpec | None
    """A study of tasks has no teacher, and so no levels."""
    labels: Ints
    """Those that the run trains on."""
    unsaved: Mapping[str, Array]
    """Derived arrays that the run or the scoring reads, to be stored before they are queued."""


def expand(
    design: Design, material: LoadedDataset, revisions: Mapping[str, str] | None = None
) -> list[PlannedRun]:
    """Seed by seed, so that pairs are complete early and a first verdict comes soon.

    `revisions` are those of the weights in folders, by path.
    """
    _check_subject(design, material.snapshot)
    cells = list(design.cells())
    derived = {data: derive(material, data) for data in {cell.data for cell in cells}}

    @cache
    def scoring_of(teacher: Teacher, bins: int, balance: str, data: Data) -> JobSpec:
        return scoring_job(teacher, Curriculum(bins, balance), derived[data])

    def scoring_for(cell: Cell) -> JobSpec:
        return scoring_of(cell.teacher, cell.curriculum.bins, cell.curriculum.balance, cell.data)

    def slot(number: int, cell: Cell, name: str) -> PlannedRun:
        arm, now = design.arm(name), derived[cell.data]
        own, data = cell.under(arm), _material_for(arm.like, now)
        plan = Plan.of_student(own, arm.like, seed := design.seeds[0])
        if plan.answering and revisions:
            revision = revisions.get(plan.answering.weights, "")
            plan = replace(plan, answering=replace(plan.answering, revision=revision))
        size = now.snapshot.sizes["train"]
        if own.curriculum.budget == "steps" and data.snapshot.sizes["train"] != size:
            plan = replace(plan, budget="steps", draws=size)
        levels = scoring_for(cell) if design.subject == SAMPLES else None
        with blamed_on(arm):
            check_plugins({"student.model": plan.recipe.model, "curriculum.pacing": plan.pacing})
            if plan.logged:
                run = JobSpec(LOGGED, "", plan.to_json(), now.snapshot)
            elif levels:
                run = run_job(plan, data, scoring_for(own) if plan.needs_scores else None)
            else:
                run = _task_run(plan, own, data)
        unsaved = ChainMap(data.unsaved, now.unsaved)
        return PlannedRun(number, name, seed, run, levels, data.labels["train"], unsaved)

    first = [slot(number, cell, name) for number, cell in enumerate(cells) for name in design.arms]
    return [
        replace(each, seed=seed, run=reseeded(each.run, seed))
        for seed in design.seeds
        for each in first
    ]


def _check_subject(design: Design, snapshot: Snapshot) -> None:
    if snapshot.questions and design.subject != QUESTIONS:
        reason = f"It holds questions, so the model must be one of: {', '.join(VQA_MODELS)}."
        raise FieldError({"dataset": reason})
    likes = {design.arm(name).like for name in design.arms}
    if snapshot.questions and LOGGED in likes:
        raise FieldError({"arms": "Runs on questions cannot be logged from elsewhere."})
    if snapshot.texts and likes != {LOGGED}:
        reason = (
            f"Stepwell's models read no texts. Give only arms of your own that are like “{LOGGED}”."
        )
        raise FieldError({"arms": reason})
    if design.subject == QUESTIONS and not snapshot.questions:
        raise FieldError({"dataset": "It holds no questions, which this model needs."})


def _task_run(plan: Plan, cell: Cell, material: LoadedDataset) -> JobSpec:
    check_restarts(cell)
    if plan.tasks:
        rules = with_labels(plan.tasks, cell, material.classes, material.labels["train"])
        plan = replace(plan, tasks=rules)
    regions = regions_for(cell.student, material) if plan.answering else ()
    return run_job(plan, material, regions=regions)


def _material_for(arm: str, material: LoadedDataset) -> LoadedDataset:
    before = material.before
    if arm != BEFORE_REVIEW:
        return material
    if before is None:
        raise FieldError({"arms": f"“{arm}” needs a dataset that was made by reviewing labels."})
    same_ids = before.snapshot.splits["test"] == material.snapshot.splits["test"]
    if not (same_ids and np.array_equal(before.labels["test"], material.labels["test"])):
        raise FieldError({"arms": f"“{arm}” cannot be compared: the review changed the test set."})
    return before


def trained_here(slots: list[PlannedRun]) -> list[PlannedRun]:
    return [slot for slot in slots if slot.run.kind != LOGGED]


def jobs_for(slots: list[PlannedRun]) -> list[JobSpec]:
    """Scorings come first: the difficulty pages, and every ordered arm, wait for them."""
    return in_order(
        [
            *(slot.scoring for slot in slots if slot.scoring),
            *(slot.run for slot in trained_here(slots)),
        ]
    )
