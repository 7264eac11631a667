"""A study's results: its runs, its arms and their verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.arrays.questions import IN_DISTRIBUTION
from stepwell.backend.launching import design_of
from stepwell.backend.store import studies
from stepwell.backend.store.lookup import get
from stepwell.backend.store.runs import epochs_of, run_ids_by_job
from stepwell.backend.store.tables import FINISHED, EpochRow, Json, Study, StudyRun
from stepwell.backend.views.curves import mean_count
from stepwell.backend.views.epochs import Levels, epoch_records
from stepwell.backend.views.groups import group_records
from stepwell.backend.views.progress import progress_of
from stepwell.backend.views.scorings import scoring_summary
from stepwell.backend.views.verdicts import Comparisons, headline
from stepwell.curriculum.levels import check_levels
from stepwell.curriculum.ramps import ramped
from stepwell.curriculum.statistics import estimate
from stepwell.study.arms import Arm
from stepwell.study.design import Cell
from stepwell.study.published import published


def study_view(session: Session, files: Files, study_id: int) -> Json:
    study = get(session, Study, study_id)
    design, jobs = design_of(study), studies.jobs_of(session, study_id)
    reused = {job.id for job, was_reused in jobs if was_reused}
    by_cell = defaultdict(list)
    for place in studies.places_of(session, [study_id]):
        by_cell[place.cell].append(place)

    cells, runs, verdicts = [], [], []
    for number, cell in enumerate(design.cells()):
        places = by_cell[number]
        scoring, data = places[0].scoring, places[0].data
        levels, comparisons = Levels(files, scoring, data), Comparisons(design, cell, places)
        ends = {arm: cell.under(design.arm(arm)).stage_ends for arm in design.arms}
        epochs = epochs_of(session, [p.run_id for p in places], only=set().union(*ends.values()))
        places.sort(key=lambda place: (design.arms.index(place.arm), place.seed))
        own = [
            _run(p, [row for row in epochs[p.run_id] if row.epoch in ends[p.arm]], levels, reused)
            for p in places
        ]
        judged = [
            verdict
            | {"cell": number, "by_level": _by_level(verdict, own)}
            | {"sides": [f"{study_id}:{number}:{verdict[side]}" for side in ("arm", "against")]}
            for verdict in comparisons.verdicts()
        ]
        figures = published(study.dataset.snapshot.key, cell)
        cells.append(
            {
                "number": number,
                "variant": cell.variant,
                "label": cell.label,
                "sizes": data.sizes,
                "bins": cell.bins,
                "level_names": levels.names,
                "groups": group_records(files, design, cell, study.dataset.classes, data),
                "pacing": cell.curriculum.pacing,
                "ramp": _ramp(cell, data.sizes["train"]),
                "scoring": scoring_summary(scoring) if scoring else None,
                "warm_up": cell.warms_up,
                "stage_ends": cell.stage_ends,
                "headline": headline(judged),
                "arms": [
                    _arm(design.arm(arm), same, own) | {"published": figures.get(arm)}
                    for arm, same in comparisons.same_as.items()
                ],
                "check": _check(own, levels) if scoring else None,
            }
        )
        runs += own
        verdicts += judged

    teachers = [job for job, _ in jobs if job.spec.get("role") == "teacher"]
    teacher_runs = run_ids_by_job(session, [job.id for job in teachers])
    progress = progress_of(session, [job for job, _ in jobs], study.cancelled)
    return heading_of(study) | {
        "state": progress["state"],
        "progress": progress,
        "subject": design.subject,
        "document": design.document(),
        "seeds_added": study.seeds_added,
        "confirms": study.confirms_id and {"id": study.confirms_id, "cell": study.confirms_cell},
        "teachers": [
            {"id": teacher_runs[job.id], "state": job.state, "reused": job.id in reused}
            | {"accuracy": job.result.get("accuracy"), "done": job.done, "total": job.total}
            for job in teachers
        ],
        "cells": cells,
        "runs": runs,
        "verdicts": verdicts,
    }


def heading_of(study: Study) -> Json:
    dataset = {"id": study.dataset_id, "name": study.dataset.name}
    named: Json = {"id": study.id, "name": study.name, "view": study.document["view"]}
    named |= {"author": study.author, "archived": study.archived}
    return named | {
        "tags": [tag.name for tag in study.tags],
        "dataset": dataset,
        "created": study.created,
    }


def _run(place: StudyRun, ends: Sequence[EpochRow], levels: Levels, reused: set[int]) -> Json:
    job, shown = place.run.job, ("epoch", "samples", "updates", "accuracy", "levels")
    stages = [{key: record[key] for key in shown} for record in epoch_records(ends, levels)]
    last = stages[-1] if job.state == FINISHED else {}
    return {
        "id": place.run_id,
        "cell": place.cell,
        "arm": place.arm,
        "seed": place.seed,
        "state": job.state,
        "reused": job.id in reused,
        "scoring": place.scoring_id,
        "done": job.done,
        "total": job.total,
        "error": job.error,
        "steps": last.get("updates"),
        "accuracy": last.get("accuracy"),
        "levels": last.get("levels"),
        "validation": job.result.get("validation"),
        "in_distribution": job.result.get(IN_DISTRIBUTION),
        "stages": stages,
    }


def _finished(arm: str, runs: Sequence[Json]) -> list[Json]:
    return [run for run in runs if run["arm"] == arm and run["state"] == FINISHED]


def _arm(arm: Arm, same_as: str, runs: Sequence[Json]) -> Json:
    """Means over the seeds that have finished."""
    done = _finished(arm.name, runs)
    stages = [
        {"epoch": seeds[0]["epoch"]}
        | {key: mean_count(seeds, key) for key in ("samples", "updates")}
        | _means(seeds)
        for seeds in zip(*(run["stages"] for run in done), strict=True)
    ]
    last = stages[-1] if stages else {}
    others = {key: [run[key] for run in done] for key in ("validation", "in_distribution")}
    return {
        "arm": arm.name,
        "like": arm.like,
        "changes": arm.changes,
        "same_as": None if same_as == arm.name else same_as,
        **{
            k: float(np.mean(own)) if own and None not in own else None for k, own in others.items()
        },
        "seeds": len(done),
        "by_seed": {str(run["seed"]): run["accuracy"] for run in done},
        **{key: last.get(key) for key in ("accuracy", "interval", "levels", "updates")},
        "stages": stages,
    }


def _means(seeds: Sequence[Json]) -> Json:
    found = estimate([seed["accuracy"] for seed in seeds])
    levels = [seed["levels"] for seed in seeds if seed["levels"]]
    by_level = np.mean(levels, axis=0).tolist() if levels else None
    return {"accuracy": found.mean, "interval": found.interval, "levels": by_level}


def _by_level(verdict: Json, runs: Sequence[Json]) -> list[float] | None:
    """The paired difference on each level."""
    a, b = (
        {r["seed"]: r["levels"] for r in _finished(verdict[k], runs)} for k in ("arm", "against")
    )
    paired = [np.subtract(a[seed], b[seed]) for seed in a if a[seed] and seed in b]
    return np.mean(paired, axis=0).tolist() if paired else None


def _ramp(cell: Cell, count: int) -> list[int] | None:
    rules = cell.curriculum
    if rules.pacing == "stages":
        return None
    return ramped(rules.pacing, rules.start, rules.ramp, cell.student.epochs, count)


def _check(runs: Sequence[Json], levels: Levels) -> Json | None:
    by_seed = [run["levels"] for run in _finished("baseline", runs) if run["levels"]]
    return asdict(check_levels(by_seed, levels.sizes)) if by_seed else None
