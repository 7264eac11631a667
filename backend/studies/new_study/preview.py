"""What a study would do, shown before it is launched."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.datasets.queries import dataset_named, load_dataset
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.tables import ANY, FINISHED, GPU, Json
from stepwell.backend.queue.estimates import Pace, Task
from stepwell.backend.queue.progress import no_worker_for
from stepwell.backend.queue.queries import live_workers
from stepwell.backend.queue.scheduling import jobs_by_key
from stepwell.backend.scoring import warnings
from stepwell.backend.scoring.queries import scorings_of
from stepwell.backend.services import Services
from stepwell.backend.studies.actions import slots_for
from stepwell.backend.studies.new_study.schedules import arm_schedules, schedules
from stepwell.backend.studies.results import groups_with_sizes
from stepwell.curriculum.bins import cut, groups_for
from stepwell.curriculum.pacing import stage_epochs
from stepwell.curriculum.tasks import tasks_taken
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.arms import RANKINGS
from stepwell.study.design import Cell, Design
from stepwell.study.expansion import PlannedRun, jobs_for, trained_here
from stepwell.study.jobs import RECIPE_VERSION
from stepwell.study.models import MODELS, is_pretrained
from stepwell.study.plans import Plan
from stepwell.study.shared_prefix import branches
from stepwell.study.task_arms import uses_groups
from stepwell.study.weights import UNSEEN

LONG_SECONDS = 4 * 3600
FEW_UPDATES = 100
SMALL_TEST = 200


def preview_view(session: Session, services: Services, design: Design) -> Json:
    """`arms` are those of the grid's first cell, and `schedules` the first few of any cell."""
    dataset = dataset_named(session, design.dataset)
    slots = slots_for(services, design, load_dataset(dataset, services.files))
    works = jobs_for(slots)
    done = {key for key, job in jobs_by_key(session, works).items() if job.state == FINISHED}
    runs = {slot.run.key for slot in trained_here(slots)}
    teachers = {work.key for work in works if work.spec.get("role") == "teacher"}
    left = branches(work for work in works if work.key not in done)
    seconds = Pace(session).seconds(
        Task(work.key, work.spec, left[work.key].cost, [need.key for need in work.needs])
        for work in works
        if work.key in left
    )
    train = Samples(services.files, dataset, "train", None)
    cells, first = (
        list(design.cells()),
        [s for s in trained_here(slots) if s.seed == design.seeds[0]],
    )
    cell, arms = cells[0], arm_schedules([slot for slot in first if slot.cell == 0])
    # Of a score that is chosen, there is no need to say that it stands in for another.
    score = None if cell.teacher.score == "miss" else cell.teacher.score
    found = [
        *(
            [
                *_scoring_cautions(session, train, slots),
                *warnings.dataset_cautions(train, score, cell.bins),
            ]
            if design.subject == SAMPLES
            else _task_cautions(
                design, train, [s for s in slots if (s.cell, s.seed) == (0, design.seeds[0])]
            )
        ),
        *_design_cautions(design, cells, arms, "validation" in train.snapshot.splits),
        *_size_cautions(cell, arms, train.snapshot.sizes["test"]),
        *_version_cautions(session, design.recorded),
        *_weights_cautions(first),
    ]
    workers = live_workers(session)
    if seconds and seconds > LONG_SECONDS:
        text = "This will take long on these workers, and each run holds its worker until it ends."
        on_cpus = all(worker.environment["device"] == "cpu" for worker in workers)
        remedies = {
            "fewer runs or epochs": True,
            "a small model": cell.subject != QUESTIONS and cell.student.model != next(iter(MODELS)),
            "a GPU": on_cpus and not design.needs_gpu,
        }
        found.insert(0, warnings.caution("long", text + warnings.advice(remedies)))
    if blocked := no_worker_for(GPU if design.needs_gpu else ANY, workers):
        found.append(warnings.caution("no-worker", f"The study would wait. {blocked}"))
    return {
        "runs": {"new": len(runs - done), "reused": len(runs & done)},
        "teachers": {"new": len(teachers - done), "reused": len(teachers & done)},
        "cells": len(cells),
        "seconds": seconds,
        "warm_up": cell.warms_up,
        "stage_ends": cell.stage_ends,
        "arms": arms,
        "schedules": schedules(cells, first),
        "cautions": list({each["text"]: each for each in found}.values()),
    }


def _weights_cautions(slots: Sequence[PlannedRun]) -> list[Json]:
    text = (
        "“{weights}” cannot be read here, so there is no telling what it holds on the workers. "
        "This study shares no runs on it with other studies."
    )
    own = (slot.run.spec.get("answering", {}) for slot in slots)
    unseen = (each for each in own if each.get("revision", "").startswith(UNSEEN))
    return [warnings.caution("unseen-weights", text.format(**each)) for each in unseen]


def _version_cautions(session: Session, recorded: Json) -> list[Json]:
    now = {"recipe": {RECIPE_VERSION}} | {
        name: {worker.environment.get(name) for worker in live_workers(session)}
        for name in ("device_name", "precision", "threads", "torch", "numpy")
    }
    changed = [
        f"{k} {recorded[k]}" for k in now if k in recorded and any(v != recorded[k] for v in now[k])
    ]
    text = (
        f"This file was recorded with {', '.join(changed)}, so its numbers may not repeat exactly."
    )
    return [warnings.caution("versions", text)] if changed else []


def _scoring_cautions(session: Session, train: Samples, slots: Sequence[PlannedRun]) -> list[Json]:
    """From any finished scoring with the same teacher and score, cut as this study would."""
    every = scorings_of(session, train.dataset.snapshot_id, derived=True)
    starts: dict[str, set[int]] = defaultdict(set)
    works = {slot.scoring.key: slot.scoring for slot in slots if slot.scoring}
    for run in (slot.run for slot in slots if slot.run.needs):
        works[run.needs[0].key] = run.needs[0]
        starts[run.needs[0].key] |= {*run.spec.get("order", [])[:1]}
    found = []
    for key, work in works.items():
        spec = work.spec
        done = (s for s in every if s.job.result and s.job.snapshot.key == work.snapshot.key)
        same = (s for s in done if all(s.job.spec[k] == spec[k] for k in ("teacher", "score")))
        if scoring := next(same, None):
            scored = Samples(train.files, train.dataset, "train", scoring)
            labels = scored.data.labels
            bins = cut(scored.columns["rank"], groups_for(labels, spec["balance"]), spec["bins"])
            found += warnings.teacher_cautions(scored)
            if spec["balance"] != "class":
                first, classes = sorted(starts[key]), train.dataset.classes
                found += warnings.absent_classes(labels, bins, first, classes)
    return found


def _task_cautions(design: Design, train: Samples, slots: Sequence[PlannedRun]) -> list[Json]:
    """For the first cell."""
    found, cell, labels = {}, next(design.cells()), slots[0].labels
    groups = groups_with_sizes(cell, train.dataset.classes, labels) if uses_groups(design) else []
    if empty := [group["name"] for group in groups if not group["samples"]]:
        found["empty-group"] = f"Left out, having no samples: the group {' and '.join(empty)}."
    for plan in (Plan.from_json(slot.run.spec) for slot in slots):
        if plan.tasks and not plan.tasks.groups:
            rules, sizes = plan.tasks, np.sort(plan.task_curriculum(labels).sizes)
            least = int(sizes[: tasks_taken(sizes, min(rules.shares), rules.pace_by)].sum())
            if len(sizes) == 1:
                found["one-task"] = "All samples are pooled into one task. Lower the smallest task."
            elif least < plan.recipe.batch_size:
                remedies = {"pacing by samples": rules.pace_by != "samples"}
                remedies |= {
                    "a larger smallest task": True,
                    "a larger starting share": rules.pace_by == "samples",
                }
                found["small-stage"] = (
                    f"A stage may hold only {least:,} samples, which is under one batch."
                ) + warnings.advice(remedies)
    others = [] if train.questions else warnings.dataset_cautions(train, None, 1)
    return [*others, *(warnings.caution(kind, text) for kind, text in found.items())]


def _design_cautions(
    design: Design, cells: Sequence[Cell], arms: Sequence[Json], validated: bool
) -> list[Json]:
    found, updates = {}, {arm["arm"]: arm["updates"] for arm in arms}
    paced = [arm for arm in updates if design.arm(arm).is_paced]
    if len(design.seeds) < 3:
        found["few-seeds"] = (
            "One seed gives no verdict."
            if len(design.seeds) == 1
            else "Two seeds give very wide intervals. Three or more are advised."
        )
    by_samples, likes = design.subject == SAMPLES, {design.arm(arm).like for arm in paced}
    twin = "pacing" if by_samples else "random-tasks"
    if twin not in likes and (likes if by_samples else likes & {*RANKINGS}):
        found["no-control"] = f"Without the {twin} arm, order cannot be told from pacing."
    if paced and "baseline" in updates and updates[paced[0]] != updates["baseline"]:
        share = updates[paced[0]] / updates["baseline"]
        remedy = " The budget “steps” makes them equal." * (
            "steps" not in design.grid["curriculum.budget"]
        )
        found["unequal-budget"] = f"Paced arms get {share:.0%} of the baseline's updates.{remedy}"
    for cell in cells:
        epochs, bins = cell.student.epochs, cell.curriculum.bins
        if by_samples and paced and epochs % bins and cell.curriculum.pacing == "stages":
            lengths = ", ".join(str(len(stage)) for stage in stage_epochs(epochs, bins))
            found["uneven-stages"] = (
                f"{epochs} epochs do not divide into {bins} stages, which last {lengths} epochs."
            )
    if sum(arm.isdigit() for arm in updates) > 1 and not (
        validated or any(design.grid["data.validation"])
    ):
        found["no-validation"] = (
            "To choose among these orders, set a validation share: the test set never chooses."
        )
    return [warnings.caution(kind, text) for kind, text in found.items()]


def _size_cautions(cell: Cell, arms: Sequence[Json], tested: int) -> list[Json]:
    found = {}
    if arms and (most := max(arm["updates"] for arm in arms)) < FEW_UPDATES:
        remedies = {
            "more epochs": True,
            "a smaller batch": True,
            "a pretrained model": cell.subject != QUESTIONS
            and not is_pretrained(cell.student.model),
        }
        text = f"No arm gets more than {most} updates, which is little to learn from."
        found["few-updates"] = text + warnings.advice(remedies)
    if tested < SMALL_TEST:
        found["small-test"] = (
            f"With {tested} test samples, each is worth {100 / tested:.1f} points, so a verdict "
            "may not carry over to other samples."
        )
    return [warnings.caution(kind, text) for kind, text in found.items()]
