"""What a study would do, shown before it is launched."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from stepwell.backend.jobs.planning import ANY, GPU, jobs_by_key
from stepwell.backend.launching import slots_for
from stepwell.backend.services import Services
from stepwell.backend.store.datasets import dataset_named
from stepwell.backend.store.scorings import scorings_of
from stepwell.backend.store.tables import FINISHED, Json
from stepwell.backend.store.workers import live_workers
from stepwell.backend.views import cautions
from stepwell.backend.views.epochs import stage_ends
from stepwell.backend.views.progress import no_worker_for
from stepwell.backend.views.scorings import Samples
from stepwell.backend.views.timing import Pace, Task
from stepwell.curriculum.bins import cut, groups_for
from stepwell.study.arms import UNPACED
from stepwell.study.design import Design
from stepwell.study.expansion import Slot, work_of
from stepwell.study.plans import Plan

LONG_SECONDS = 4 * 3600


def preview_view(session: Session, services: Services, design: Design) -> Json:
    """The schedules are those of the grid's first cell."""
    dataset = dataset_named(session, design.dataset)
    slots = slots_for(services, design, dataset)
    works = work_of(slots)
    done = {key for key, job in jobs_by_key(session, works).items() if job.state == FINISHED}
    runs = {slot.run.key for slot in slots}
    teachers = {work.key for work in works if work.spec.get("role") == "teacher"}
    seconds = Pace(session).seconds(
        Task(work.key, work.spec, work.cost, [need.key for need in work.needs])
        for work in works
        if work.key not in done
    )
    train = Samples(services.files, dataset, "train", None)
    first = [slot for slot in slots if slot.cell == 0 and slot.seed == design.seeds[0]]
    arms = [_schedule(slot, services) for slot in first]
    cell = next(design.cells())
    found = [
        *_scoring_cautions(session, train, slots),
        *cautions.dataset_cautions(train, cell.teacher.score, cell.curriculum.bins),
        *_design_cautions(design, arms, seconds),
    ]
    if blocked := no_worker_for(GPU if design.needs_gpu else ANY, live_workers(session)):
        found.append(cautions.caution("no-worker", f"The study would wait. {blocked}"))
    return {
        "runs": {"new": len(runs - done), "reused": len(runs & done)},
        "teachers": {"new": len(teachers - done), "reused": len(teachers & done)},
        "cells": len(slots) // (len(design.arms) * len(design.seeds)),
        "seconds": seconds,
        "stage_ends": stage_ends(cell.student.epochs, cell.curriculum.bins),
        "arms": arms,
        "cautions": list({each["text"]: each for each in found}.values()),
    }


def _schedule(slot: Slot, services: Services) -> Json:
    labels = slot.run.snapshot.open(services.files, "train").labels
    times = Plan.from_json(slot.run.spec).timetable(labels)
    return {"arm": slot.arm, "updates": sum(times.updates), "samples": times.in_use, "lr": times.lr}


def _scoring_cautions(session: Session, train: Samples, slots: Sequence[Slot]) -> list[Json]:
    """From any finished scoring with the same teacher and score, cut as this study would."""
    scorings = [s for s in scorings_of(session, train.dataset.snapshot_id) if s.job.result]
    found = []
    for key, spec in {slot.scoring.key: slot.scoring.spec for slot in slots}.items():
        same = (s for s in scorings if all(s.job.spec[k] == spec[k] for k in ("teacher", "score")))
        if scoring := next(same, None):
            scored = Samples(train.files, train.dataset, "train", scoring)
            labels = scored.data.labels
            bins = cut(scored.columns["rank"], groups_for(labels, spec["balance"]), spec["bins"])
            ordered = (slot.run for slot in slots if slot.scoring.key == key and slot.run.needs)
            starts = sorted({run.spec["order"][0] for run in ordered})
            found += cautions.teacher_cautions(scored)
            found += cautions.absent_classes(labels, bins, starts, train.dataset.classes)
    return found


def _design_cautions(design: Design, arms: Sequence[Json], seconds: float | None) -> list[Json]:
    found, updates = {}, {arm["arm"]: arm["updates"] for arm in arms}
    paced = [arm for arm in updates if arm not in UNPACED]
    if len(design.seeds) < 3:
        found["few-seeds"] = (
            "One seed gives no verdict."
            if len(design.seeds) == 1
            else "Two seeds give very wide intervals. Three or more are advised."
        )
    if paced and "pacing" not in paced:
        found["no-control"] = "Without the pacing arm, order cannot be told from pacing."
    if paced and "baseline" in updates and updates[paced[0]] != updates["baseline"]:
        found["unequal-budget"] = (
            f"Paced arms get {updates[paced[0]] / updates['baseline']:.0%} of the baseline's "
            "updates, as in the paper. The budget “steps” makes them equal."
        )
    for cell in design.cells():
        epochs, bins = cell.student.epochs, cell.curriculum.bins
        if paced and epochs % bins:
            found["uneven-stages"] = (
                f"{epochs} epochs do not divide into {bins} stages, so stages last "
                f"{epochs // bins} or {epochs // bins + 1} epochs."
            )
    if seconds and seconds > LONG_SECONDS:
        found["long"] = "This will take long on these workers. A small model or a GPU is quicker."
    return [cautions.caution(kind, text) for kind, text in found.items()]
