"""A study's results: its runs, its arms and their verdicts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.launching import design_of
from stepwell.backend.store import studies
from stepwell.backend.store.lookup import get
from stepwell.backend.store.runs import epochs_of, run_ids_by_job
from stepwell.backend.store.tables import FINISHED, EpochRow, Json, Study, StudyRun
from stepwell.backend.views.epochs import Levels, epoch_records, stage_ends
from stepwell.backend.views.progress import progress_of, state_of
from stepwell.backend.views.scorings import scoring_summary
from stepwell.backend.views.verdicts import Comparisons, headline
from stepwell.curriculum.levels import check_levels
from stepwell.curriculum.statistics import estimate
from stepwell.study.design import Cell

PAGE = 25


def studies_view(session: Session, page: int = 0, dataset_id: int | None = None) -> Json:
    """The newest studies, each with the answer of its first cell."""
    found = studies.recent_studies(session, PAGE + 1, page * PAGE, dataset_id)
    ids = [study.id for study in found[:PAGE]]
    states, places = studies.job_states(session, ids), defaultdict(list)
    for place in studies.places_of(session, ids):
        places[place.study_id].append(place)
    rows = []
    for study in found[:PAGE]:
        own, first = places[study.id], [p for p in places[study.id] if p.cell == 0]
        bins = first[0].scoring.job.spec["bins"]
        verdicts = Comparisons(first, study.document["arms"], bins).verdicts()
        rows.append(
            _heading(study)
            | {
                "state": state_of(states[study.id], study.cancelled),
                "runs": len(own),
                "finished": sum(place.run.job.state == FINISHED for place in own),
                "cells": len(own) // len(first),
                "headline": headline(verdicts),
                "verdicts": [v for v in verdicts if v["effect"] not in (None, "whole")],
            }
        )
    return {"studies": rows, "page": page, "more": len(found) > PAGE}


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
        levels, ends = Levels(files, places[0].scoring), _stage_ends(cell)
        epochs = epochs_of(session, [place.run_id for place in places], only=ends)
        places.sort(key=lambda place: (design.arms.index(place.arm), place.seed))
        own = [_run(place, epochs[place.run_id], levels, reused) for place in places]
        comparisons = Comparisons(places, design.arms, cell.curriculum.bins)
        judged = [verdict | {"cell": number} for verdict in comparisons.verdicts()]
        cells.append(
            {
                "number": number,
                "variant": cell.variant,
                "label": ", ".join(f"{path} = {value}" for path, value in cell.variant.items()),
                "scoring": scoring_summary(places[0].scoring),
                "stage_ends": ends,
                "headline": headline(judged),
                "arms": [_arm(arm, same, own) for arm, same in comparisons.same_as.items()],
                "check": _check(own, levels),
            }
        )
        runs += own
        verdicts += judged

    teachers = [job for job, _ in jobs if job.spec.get("role") == "teacher"]
    teacher_runs = run_ids_by_job(session, [job.id for job in teachers])
    progress = progress_of(session, [job for job, _ in jobs], study.cancelled)
    return _heading(study) | {
        "state": progress["state"],
        "progress": progress,
        "document": design.document(),
        "seeds_added": study.seeds_added,
        "teachers": [
            {"id": teacher_runs[job.id], "state": job.state, "reused": job.id in reused}
            | {"accuracy": job.result.get("accuracy"), "done": job.done, "total": job.total}
            for job in teachers
        ],
        "cells": cells,
        "runs": runs,
        "verdicts": verdicts,
    }


def _heading(study: Study) -> Json:
    dataset = {"id": study.dataset_id, "name": study.dataset.name}
    return {"id": study.id, "name": study.name, "dataset": dataset, "created": study.created}


def _stage_ends(cell: Cell) -> list[int]:
    return stage_ends(cell.student.epochs, cell.curriculum.bins)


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
        "stages": stages,
    }


def _finished(arm: str, runs: Sequence[Json]) -> list[Json]:
    return [run for run in runs if run["arm"] == arm and run["state"] == FINISHED]


def _arm(arm: str, same_as: str, runs: Sequence[Json]) -> Json:
    """Means over the seeds that have finished."""
    done = _finished(arm, runs)
    stages = [
        {key: seeds[0][key] for key in ("epoch", "samples", "updates")} | _means(seeds)
        for seeds in zip(*(run["stages"] for run in done), strict=True)
    ]
    last = stages[-1] if stages else {}
    return {
        "arm": arm,
        "same_as": None if same_as == arm else same_as,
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


def _check(runs: Sequence[Json], levels: Levels) -> Json | None:
    by_seed = [run["levels"] for run in _finished("baseline", runs) if run["levels"]]
    return asdict(check_levels(by_seed, levels.sizes)) if by_seed else None
