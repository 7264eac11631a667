"""A design becomes a graph of jobs: teacher → scoring → arms × seeds."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from stepwell.curriculum.types import Array, Ints
from stepwell.errors import FieldError
from stepwell.methods.logged import LOGGED
from stepwell.modalities import modality_of
from stepwell.study.data import LoadedDataset, derive
from stepwell.study.design import Arm, Cell, Design
from stepwell.study.jobs import (
    JobSpec,
    check_plugins,
    embedding_jobs,
    in_order,
    reseeded,
    run_job,
    scoring_job,
)
from stepwell.study.plans import Plan
from stepwell.study.settings import SAMPLES, Curriculum, Data, Teacher


@dataclass(frozen=True)
class PlannedRun:
    """One arm and seed in one cell of a study: the run, and the levels to view it on."""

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


@dataclass(frozen=True)
class PlannedArm:
    """One arm in one cell, before it has jobs."""

    number: int
    cell: Cell
    arm: Arm
    plan: Plan
    dataset: LoadedDataset
    """The data that it trains on."""


def expand(
    design: Design, dataset: LoadedDataset, revisions: Mapping[str, str] | None = None
) -> list[PlannedRun]:
    """Seed by seed, so that pairs are complete early and a first verdict comes soon.

    `revisions` are those of the weights in folders, by path.
    """
    cells, modality = list(design.cells()), modality_of(dataset.snapshot)
    external = [design.method(name).external for name in design.arms]
    for cell in cells:
        modality.check_study(cell.modality, trains=not all(external), logs=any(external))
    derived = {data: derive(dataset, data) for data in {cell.data for cell in cells}}
    seed = design.seeds[0]
    arms = [
        PlannedArm(number, cell, arm, *_plan(cell, arm, seed, derived[cell.data], revisions))
        for number, cell in enumerate(cells)
        for arm in map(design.arm, design.arms)
    ]
    runs = list(_with_jobs(arms, derived))
    return [
        replace(each, seed=seed, run=reseeded(each.run, seed))
        for seed in design.seeds
        for each in runs
    ]


def _plan(
    cell: Cell, arm: Arm, seed: int, dataset: LoadedDataset, revisions: Mapping[str, str] | None
) -> tuple[Plan, LoadedDataset]:
    """An arm's plan, and the data that it trains on."""
    cell, method, size = cell.under(arm), cell.method(arm.like), dataset.snapshot.sizes["train"]
    dataset = method.dataset(dataset) if method.dataset else dataset
    plan = Plan.of_student(cell, arm.like, seed)
    if revisions and (options := plan.model_options):
        options = replace(options, revision=revisions.get(options.weights, ""))
        plan = replace(plan, model_options=options)
    if cell.curriculum.budget == "steps" and dataset.snapshot.sizes["train"] != size:
        plan = replace(plan, budget="steps", draws=size)
    with _blamed_on(arm):
        if not method.external:
            _check_restarts(cell)
        rule = plan.rule.for_data(cell, dataset.classes, dataset.labels["train"])
    return replace(plan, rule=rule), dataset


def _with_jobs(
    arms: Iterable[PlannedArm], derived: Mapping[Data, LoadedDataset]
) -> Iterator[PlannedRun]:
    @cache
    def scoring_of(teacher: Teacher, bins: int, balance: str, data: Data) -> JobSpec:
        return scoring_job(teacher, Curriculum(bins, balance), derived[data])

    def scoring_for(cell: Cell) -> JobSpec:
        return scoring_of(cell.teacher, cell.curriculum.bins, cell.curriculum.balance, cell.data)

    for each in arms:
        cell, plan, data = each.cell, each.plan, each.dataset
        levels = scoring_for(cell) if cell.subject == SAMPLES else None
        with _blamed_on(each.arm):
            check_plugins({"student.model": plan.recipe.model})
            if plan.logged:
                run = JobSpec(LOGGED, "", plan.to_json(), data.snapshot)
            else:
                own = cell.under(each.arm)
                embedding = modality_of(data.snapshot).student_embedding(own.student, data)
                scoring = scoring_for(own) if plan.rule.needs_scores else None
                run = run_job(plan, data, scoring, embedding_jobs(embedding, data.snapshot))
        unsaved = ChainMap(data.unsaved, derived[cell.data].unsaved)
        labels = data.labels["train"]
        yield PlannedRun(each.number, each.arm.name, plan.seed, run, levels, labels, unsaved)


def _check_restarts(cell: Cell) -> None:
    lengths = {b - a for a, b in pairwise([0, *cell.stage_ends])}
    if cell.student.lr_schedule == "stage-cosine" and cell.warms_up and len(lengths) > 1:
        raise FieldError({"student.lr_schedule": "It needs a warm-up as long as a stage."})


@contextmanager
def _blamed_on(arm: Arm) -> Iterator[None]:
    """A mistake that only an arm's own settings bring about is reported under that arm."""
    try:
        yield
    except FieldError as error:
        if not arm.changes:
            raise
        raise FieldError({f"arm.{arm.name}": str(error)}) from error


def trained_here(runs: list[PlannedRun]) -> list[PlannedRun]:
    return [each for each in runs if each.run.kind != LOGGED]


def jobs_for(runs: list[PlannedRun]) -> list[JobSpec]:
    """Scorings come first: the difficulty pages, and every ordered arm, wait for them."""
    return in_order(
        [
            *(each.scoring for each in runs if each.scoring),
            *(each.run for each in trained_here(runs)),
        ]
    )
