"""A design becomes a graph of work: teacher → scoring → arms × seeds."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.bins import bin_sizes, groups_for
from stepwell.curriculum.dynamics import DYNAMICS
from stepwell.curriculum.scores import score_to_rank_by
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import FieldError, suggest
from stepwell.keys import key_of
from stepwell.study.arms import BEFORE_REVIEW, blamed_on
from stepwell.study.design import Cell, Design
from stepwell.study.material import Material, derive
from stepwell.study.models import TIMM, facts_of, relative_area
from stepwell.study.plans import Plan
from stepwell.study.settings import Curriculum, Data, Teacher, off_default
from stepwell.study.teachers import check_teacher, essential, fold_count, needs_epochs

RECIPE_VERSION = 1
"""Raise it when training or scoring starts to give other numbers for the same settings."""

EVALUATION_COST = 0.3
"""Of a sample's forward pass, as a share of its training step."""
PROBE_COST = 1.2e-5
"""The seconds that one fold's fit spends on one sample and class."""
SHARDS = 4
"""An embedding is this many jobs, so that workers share it. The number is part of their keys."""
PROBE_SIDES = (128, 224)
"""Unless a size is set, a probe's backbone sees images at their own, brought into this range."""


@dataclass(frozen=True)
class Work:
    """One job to be. Work with an equal key is done once, for every study that asks."""

    kind: str
    key: str
    spec: dict[str, Any]
    snapshot: Snapshot
    """The data that it runs on."""
    needs: tuple["Work", ...] = ()
    cost: float = 0.0
    """About the seconds that one CPU thread would take. The queue shares time by it."""


@dataclass(frozen=True)
class Slot:
    """A study's place for one arm and seed in one cell: the run, and the levels to view it on."""

    cell: int
    arm: str
    seed: int
    run: Work
    scoring: Work
    labels: Ints
    """Those that the run trains on."""
    unsaved: Mapping[str, Array]
    """Derived arrays that the run or the scoring reads, to be stored before they are queued."""


def expand(design: Design, material: Material) -> list[Slot]:
    """Seed by seed, so that pairs are complete early and a first verdict comes soon."""
    cells = list(design.cells())
    derived = {data: derive(material, data) for data in {cell.data for cell in cells}}

    @cache
    def scoring_of(teacher: Teacher, bins: int, balance: str, data: Data) -> Work:
        return scoring_work(teacher, Curriculum(bins, balance), derived[data])

    def scoring_for(cell: Cell) -> Work:
        return scoring_of(cell.teacher, cell.curriculum.bins, cell.curriculum.balance, cell.data)

    def slot(number: int, cell: Cell, name: str, seed: int) -> Slot:
        arm, now = design.arm(name), derived[cell.data]
        own, data = cell.under(arm), _material_for(arm.like, now)
        plan = Plan.of_student(own, arm.like, seed)
        size = now.snapshot.sizes["train"]
        if own.curriculum.budget == "steps" and data.snapshot.sizes["train"] != size:
            plan = replace(plan, budget="steps", draws=size)
        levels = scoring_for(cell)
        with blamed_on(arm):
            run = run_work(plan, data, scoring_for(own) if plan.needs_scores else None)
        return Slot(
            number,
            name,
            seed,
            run,
            levels,
            data.labels["train"],
            ChainMap(data.unsaved, now.unsaved),
        )

    return [
        slot(number, cell, name, seed)
        for seed in design.seeds
        for number, cell in enumerate(cells)
        for name in design.arms
    ]


def _material_for(arm: str, material: Material) -> Material:
    before = material.before
    if arm != BEFORE_REVIEW:
        return material
    if before is None:
        raise FieldError({"arms": f"“{arm}” needs a dataset that was made by reviewing labels."})
    same_ids = before.snapshot.splits["test"] == material.snapshot.splits["test"]
    if not (same_ids and np.array_equal(before.labels["test"], material.labels["test"])):
        raise FieldError({"arms": f"“{arm}” cannot be compared: the review changed the test set."})
    return before


def run_work(plan: Plan, material: Material, scoring: Work | None = None) -> Work:
    snapshot, recipe = material.snapshot, plan.recipe
    evaluated: float = snapshot.sizes["test"]
    if plan.role == "teacher":
        evaluated += snapshot.sizes["train"] / plan.folds
    drawn = plan.timetable(material.labels["train"]).drawn
    samples = sum(drawn) + EVALUATION_COST * evaluated * len(drawn)
    area = relative_area(recipe.model, snapshot.shape, recipe.input_size)
    cost = samples * area * facts_of(recipe.model).cpu_seconds
    needs = (scoring,) if scoring and plan.needs_scores else ()
    return _work("run", plan.to_json(), snapshot, needs, cost)


def scoring_work(teacher: Teacher, rules: Curriculum, material: Material) -> Work:
    check_teacher(teacher)
    teacher, snapshot = essential(teacher), material.snapshot
    for split in ("train", "test"):
        if 0 in bin_sizes(groups_for(material.labels[split], rules.balance), rules.bins):
            reason = f"The {split} split has too few samples to fill {rules.bins} bins."
            raise FieldError({"curriculum.bins": reason})
    if (folds := fold_count(teacher)) > snapshot.sizes["train"]:
        raise FieldError({"teacher.folds": f"There are fewer training samples than {folds} folds."})

    score = score_to_rank_by(teacher.score, snapshot.class_count)
    spec: dict[str, Any] = {"score": score, "bins": rules.bins, "balance": rules.balance}
    needs: tuple[Work, ...] = ()
    if teacher.kind == "uploaded":
        spec["upload"] = _upload_for(teacher, material)
        spec["score"] = "uploaded" if "scores" in spec["upload"] else score
    elif teacher.kind == "probe":
        needs = (probe_work(teacher, snapshot),)
    else:
        needs = tuple(run_work(Plan.of_teacher(teacher, fold), material) for fold in range(folds))
    # The teacher's settings are kept to be shown. They enter the key through `needs`.
    shown = {"teacher": off_default(teacher)}
    cost = 1e-6 * sum(snapshot.sizes.values()) * snapshot.class_count
    return _work("scoring", spec, snapshot, needs, cost, shown)


def _upload_for(teacher: Teacher, material: Material) -> dict[str, Any]:
    """The upload's stored arrays. They are named by their content, and its name is left out."""
    name, upload = teacher.upload, material.upload(teacher.upload)
    if upload is None:
        hint = suggest(name, material.uploads) or "It has none yet."
        raise FieldError({"teacher.upload": f"The dataset has no upload “{name}”. {hint}"})
    if "scores" in upload:
        return {"scores": dict(upload["scores"])}
    if teacher.score in DYNAMICS:
        raise FieldError({"teacher.score": needs_epochs(teacher.score)})
    if teacher.score == "uploaded":
        reason = f"“{name}” holds logits, not scores: choose a score to compute from them."
        raise FieldError({"teacher.score": reason})
    return {"logits": dict(upload["logits"])}


def probe_work(teacher: Teacher, snapshot: Snapshot) -> Work:
    size = teacher.input_size or int(np.clip(max(snapshot.shape[:2]), *PROBE_SIDES))
    model, folds = TIMM + teacher.backbone, fold_count(teacher)
    seconds = facts_of(model).cpu_seconds * relative_area(model, snapshot.shape, size)
    cost = EVALUATION_COST * seconds * sum(snapshot.sizes.values()) / SHARDS
    shards = []
    for shard in range(SHARDS):
        spec = {"backbone": teacher.backbone, "size": size, "shard": shard, "shards": SHARDS}
        # Only the pixels count, so a dataset with other labels or splits shares these jobs.
        key = key_of(kind="embedding", version=RECIPE_VERSION, spec=spec, inputs=[snapshot.inputs])
        shards.append(Work("embedding", key, spec, snapshot, cost=cost))
    cost = PROBE_COST * folds * snapshot.sizes["train"] * snapshot.class_count
    return _work("probe", {"folds": folds, "seed": teacher.seed}, snapshot, tuple(shards), cost)


def _work(
    kind: str,
    spec: dict[str, Any],
    snapshot: Snapshot,
    needs: tuple[Work, ...],
    cost: float,
    shown: dict[str, Any] | None = None,
) -> Work:
    inputs = [snapshot.key, *(need.key for need in needs)]
    key = key_of(kind=kind, version=RECIPE_VERSION, spec=spec, inputs=inputs)
    return Work(kind, key, spec | (shown or {}), snapshot, needs, cost)


def in_order(goals: Iterable[Work]) -> list[Work]:
    """The goals and all that they need, each once, and each after what it needs."""
    found: dict[str, Work] = {}

    def visit(work: Work) -> None:
        if work.key not in found:
            for need in work.needs:
                visit(need)
            found[work.key] = work

    for goal in goals:
        visit(goal)
    return list(found.values())


def work_of(slots: list[Slot]) -> list[Work]:
    """Scorings come first: the difficulty pages, and every ordered arm, wait for them."""
    return in_order([*(slot.scoring for slot in slots), *(slot.run for slot in slots)])
