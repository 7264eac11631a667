"""A design becomes a graph of work: teacher → scoring → arms × seeds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.bins import bin_sizes, groups_for
from stepwell.curriculum.scores import score_to_rank_by
from stepwell.curriculum.types import Ints
from stepwell.errors import FieldError
from stepwell.keys import key_of
from stepwell.study.design import Design
from stepwell.study.models import facts_of
from stepwell.study.plans import Plan
from stepwell.study.settings import Curriculum, Teacher, off_default

RECIPE_VERSION = 1
"""Raise it when training or scoring starts to give other numbers for the same settings."""

EVALUATION_COST = 0.3
"""Of a sample's forward pass, as a share of its training step."""


@dataclass(frozen=True)
class Work:
    """One job to be. Work with an equal key is done once, for every study that asks."""

    kind: str
    key: str
    spec: dict[str, Any]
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


@dataclass(frozen=True)
class Material:
    """What expansion must know of a dataset."""

    snapshot: Snapshot
    labels: dict[str, Ints]


def expand(design: Design, material: Material) -> list[Slot]:
    """Seed by seed, so that pairs are complete early and a first verdict comes soon."""
    cells = list(design.cells())
    scorings = [scoring_work(cell.teacher, cell.curriculum, material) for cell in cells]
    return [
        Slot(number, arm, seed, run_work(Plan.of_student(cell, arm, seed), material, by), by)
        for seed in design.seeds
        for number, (cell, by) in enumerate(zip(cells, scorings, strict=True))
        for arm in design.arms
    ]


def run_work(plan: Plan, material: Material, scoring: Work | None = None) -> Work:
    snapshot = material.snapshot
    evaluated = sum(snapshot.sizes.values()) if plan.role == "teacher" else snapshot.sizes["test"]
    drawn = plan.timetable(material.labels["train"]).drawn
    samples = sum(drawn) + EVALUATION_COST * evaluated * len(drawn)
    area = snapshot.shape[0] * snapshot.shape[1] / 32**2
    cost = samples * area * facts_of(plan.recipe.model).cpu_seconds
    needs = (scoring,) if scoring and plan.needs_scores else ()
    return _work("run", plan.to_json(), material, needs, cost)


def scoring_work(teacher: Teacher, rules: Curriculum, material: Material) -> Work:
    for split, labels in material.labels.items():
        if 0 in bin_sizes(groups_for(labels, rules.balance), rules.bins):
            reason = f"The {split} split has too few samples to fill {rules.bins} bins."
            raise FieldError({"curriculum.bins": reason})
    score = score_to_rank_by(teacher.score, material.snapshot.class_count)
    spec = {"score": score, "bins": rules.bins, "balance": rules.balance}
    needs = (run_work(Plan.of_teacher(teacher), material),)
    # The teacher's settings are kept to be shown. It enters the key through `needs`.
    shown = {"teacher": off_default(teacher)}
    return _work("scoring", spec, material, needs, shown=shown)


def _work(
    kind: str,
    spec: dict[str, Any],
    material: Material,
    needs: tuple[Work, ...],
    cost: float = 0.0,
    shown: dict[str, Any] | None = None,
) -> Work:
    inputs = [material.snapshot.key, *(need.key for need in needs)]
    key = key_of(kind=kind, version=RECIPE_VERSION, spec=spec, inputs=inputs)
    return Work(kind, key, spec | (shown or {}), needs, cost)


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
