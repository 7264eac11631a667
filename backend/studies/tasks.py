"""A study's tasks: how one run ranked and used them, and how each arm does on them."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.questions import unanswerable
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, EpochRow, Json, Study, StudyRun
from stepwell.backend.runs.epochs import marks_of
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.studies.queries import design_of, places_in_cell
from stepwell.curriculum.tasks import pooled
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError, NotFoundError
from stepwell.study.about import SAMPLES
from stepwell.study.plans import Plan

PREFERRED = ("dynamic", "dynamic-forward", "mean-loss", "random-tasks", "fixed")


def task_of_label(train: Samples, least: int) -> Ints:
    return pooled(np.bincount(train.data.labels, minlength=len(train.dataset.classes)), least)


def task_name(names: Sequence[str], labels: Sequence[int]) -> str:
    return names[labels[0]] if len(labels) == 1 else f"{len(labels)} small ones, pooled"


def tasks_view(
    session: Session, files: Files, study_id: int, number: int, arm: str | None, seed: int | None,
    task: int | None,
) -> Json:  # fmt: skip
    """By default: the most telling arm's first seed, and its hardest task after the warm-up."""
    study, places = get(session, Study, study_id), places_in_cell(session, study_id, number)
    design = design_of(study)
    if design.subject == SAMPLES:
        raise InputError("This study orders single images, so it has no tasks.")
    arm = arm or next((name for name in PREFERRED if name in design.arms), design.arms[-1])
    seed = design.seeds[0] if seed is None else seed
    if (place := next((p for p in places if (p.arm, p.seed) == (arm, seed)), None)) is None:
        raise NotFoundError(f"Study {study_id} has no run of “{arm}” with seed {seed}.")
    cell = list(design.cells())[number].under(design.arm(arm))
    train = Samples(files, study.dataset, "train", None, place.data)
    pools = task_of_label(train, cell.tasks.min_task_size)
    of_train, of_test = pools[train.data.labels], pools[train.of_split("test").data.labels]
    count = int(pools.max()) + 1

    rows = epochs_of(session, [place.run_id])[place.run_id]
    stages = _stages(Plan.from_json(place.run.job.spec), rows, pools)
    measured = [row for row in rows if row.tasks and "ranking" in row.tasks]
    hardest = next((int(np.argmax(s["difficulty"])) for s in stages if s["difficulty"]), 0)
    task = hardest if task is None else task
    if not 0 <= task < count:
        raise NotFoundError(f"There is no task {task}.")
    lost = unanswerable(train, cell.student.min_answer_count) if train.questions else None
    columns = {
        "train": np.bincount(of_train).tolist(),
        "test": np.bincount(of_test + 1, minlength=count + 1)[1:].tolist(),
        "unanswerable": [None] * count if lost is None else _means(lost, of_train, count),
    }
    members = [np.flatnonzero(pools == each).tolist() for each in range(count)]
    return {
        "cell": number,
        "arm": arm,
        "seed": seed,
        "run": place.run_id,
        "task": task,
        "min_task_size": cell.tasks.min_task_size,
        "batch_size": cell.student.batch_size,
        "hardest": hardest if measured else None,
        "tasks": [
            {"task": each, "name": task_name(study.dataset.classes, labels), "labels": labels}
            | {"members": [study.dataset.classes[label] for label in labels]}
            | {key: column[each] for key, column in columns.items()}
            for each, labels in enumerate(members)
        ],
        "stages": stages,
        "histograms": [_histograms(files, row, task) for row in measured],
        "accuracy": _accuracy(session, places, design.arms, of_test, count),
    }


def _stages(plan: Plan, rows: Sequence[EpochRow], pools: Ints) -> list[Json]:
    """Those that have begun. `difficulty` and `ranking` are as measured at a stage's end."""
    rules, found = plan.tasks, list[Json]()
    if rules is None:
        return found
    for number, epochs in enumerate(rules.stages(plan.recipe.epochs), bool(rules.groups)):
        if own := rows[epochs.start : epochs.stop]:
            last = own[-1].tasks or {}
            in_use = pools[last["in_use"]].tolist() if rules.groups else last["in_use"]
            found.append(
                {"name": f"Stage {number}" if number else "Warm-up", "end": epochs.stop}
                | {"samples": own[-1].samples, "in_use": list(dict.fromkeys(in_use))}
                | {key: last.get(key) for key in ("difficulty", "ranking", "mean_loss")}
            )
    return found


def _histograms(files: Files, row: EpochRow, task: int) -> Json:
    """One task's, for each epoch of the stage that ends with this row."""
    kept = row.tasks or {}
    counts = files.load(kept["histograms"])[:, task]
    epochs = list(range(row.epoch - len(counts) + 1, row.epoch + 1))
    return {"epochs": epochs, "edges": kept["edges"], "counts": counts.tolist()}


def _accuracy(
    session: Session, places: Sequence[StudyRun], arms: Sequence[str], tasks: Ints, count: int
) -> list[Json]:
    """For each arm, the mean over its finished seeds on each task's test samples."""
    done = [place for place in places if place.run.job.state == FINISHED]
    rows = epochs_of(session, [p.run_id for p in done], only={p.run.job.total for p in done})
    found = []
    for arm in arms:
        if own := [place for place in done if place.arm == arm]:
            marks = marks_of([rows[place.run_id][-1] for place in own], own[0].data).mean(axis=0)
            found.append({"arm": arm, "run": own[0].run_id, "by_task": _means(marks, tasks, count)})
    return found


def _means(values: Array, tasks: Ints, count: int) -> list[float | None]:
    """A sample of no task, -1, is left out."""
    totals, sizes = (np.bincount(tasks + 1, own, count + 1)[1:] for own in (values, None))
    return [
        float(total / size) if size else None for total, size in zip(totals, sizes, strict=True)
    ]
