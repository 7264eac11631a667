"""A study's results, worked out again only when one of its jobs has changed its state."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.cache import memoized
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import ACTIVE, Json, Study
from stepwell.backend.queue.progress import progress_of
from stepwell.backend.queue.queries import progress_rows
from stepwell.backend.runs.epochs import Levels, epoch_records
from stepwell.backend.runs.queries import epochs_of, run_ids_by_job
from stepwell.backend.studies import queries
from stepwell.backend.studies.confirmations import (
    confirmations,
    with_confirmation,
    with_confirmations,
)
from stepwell.backend.studies.queries import design_of
from stepwell.backend.studies.results import cell_results, run_record

ARMS_A_PAGE = 24


def study_view(session: Session, files: Files, study_id: int) -> Json:
    study, standing = (
        get(session, Study, study_id),
        queries.job_states(session, [study_id])[study_id],
    )
    results, design = _results(session, files, study, standing), design_of(study)
    if any(state in ACTIVE for state, *_ in standing):
        results = results | _as_of_now(session, files, study, results)
    if tried := confirmations(session, [study_id]):
        results = results | _with_fresh_seeds(results, lambda cell: tried[study_id, cell])
    return heading_of(study) | {
        "state": results["progress"]["state"],
        "subject": design.subject,
        "document": design.document(),
        "seeds_added": study.seeds_added,
        "confirms": study.confirms_id and {"id": study.confirms_id, "cell": study.confirms_cell},
        **results,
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


def arms_page(cell: Json, page: int, find: str) -> Json:
    """The arms that a page lists, of those that have `find` in their name."""
    found = [arm["arm"] for arm in cell["arms"] if find.strip().casefold() in arm["arm"]]
    page = min(page, max(0, len(found) - 1) // ARMS_A_PAGE)
    shown, more = found[page * ARMS_A_PAGE :][:ARMS_A_PAGE], len(found) > (page + 1) * ARMS_A_PAGE
    return {"page": page, "more": more, "shown": shown}


def cache_key(study: Study, standing: queries.JobStates) -> Hashable:
    design = study.document
    return study.id, study.created, study.cancelled, *design["seeds"], *design["arms"], standing


@memoized(16, lambda _, files, study, standing: (files, cache_key(study, standing)))
def _results(session: Session, files: Files, study: Study, standing: queries.JobStates) -> Json:
    design, jobs = design_of(study), queries.jobs_of(session, study.id)
    reused, cells = {job.id for job, was_reused in jobs if was_reused}, list(design.cells())
    places, by_cell = queries.places_of(session, [study.id]), defaultdict(list)
    for place in places:
        by_cell[place.cell].append(place)
    arms = [design.arm("baseline"), *design.own_arms.values()]
    ends = {end for cell in cells for arm in arms for end in cell.under(arm).stage_ends}
    epochs = epochs_of(session, {place.run_id for place in places}, only=ends)
    found = [
        cell_results(files, study, design, cell, by_cell[number], epochs, reused)
        for number, cell in enumerate(cells)
    ]
    teachers = [job for job, _ in jobs if job.spec.get("role") == "teacher"]
    teacher_runs = run_ids_by_job(session, [job.id for job in teachers])
    at_rest = all(job.state not in ACTIVE for job, _ in jobs)
    return {
        "progress": at_rest and progress_of(session, [job for job, _ in jobs], study.cancelled),
        "teachers": [
            {
                "id": teacher_runs[job.id],
                "job": job.id,
                "state": job.state,
                "reused": job.id in reused,
            }
            | {"accuracy": job.result.get("accuracy"), "done": job.done, "total": job.total}
            for job in teachers
        ],
        "cells": [cell for cell, _, _ in found],
        "runs": [run for _, runs, _ in found for run in runs],
        "verdicts": [verdict for _, _, verdicts in found for verdict in verdicts],
    }


def _with_fresh_seeds(results: Json, tried: Callable[[int], list[Json]]) -> Json:
    """A confirmation is another study, so it changes while this one's jobs do not."""
    return {
        "cells": [
            cell | {"headline": with_confirmations(cell["headline"], own), "confirmations": own}
            for cell, own in ((cell, tried(cell["number"])) for cell in results["cells"])
        ],
        "verdicts": [with_confirmation(v, tried(v["cell"])) for v in results["verdicts"]],
    }


def _as_of_now(session: Session, files: Files, study: Study, results: Json) -> Json:
    """What changes while the jobs keep their states: the progress, and the running runs' epochs."""
    jobs = {job.id: job for job in progress_rows(session, study.id)}
    places, design, running = queries.running_places(session, study.id), design_of(study), {}
    cells = list(design.cells()) if places else []
    ends = {p: cells[p.cell].under(design.arm(p.arm)).stage_ends for p in places}
    epochs = epochs_of(session, [p.run_id for p in places], only=set().union(*ends.values()))
    for place in places:
        rows = [row for row in epochs[place.run_id] if row.epoch in ends[place]]
        stages = epoch_records(rows, Levels(files, place.scoring, place.data))
        running[place.cell, place.arm, place.seed] = run_record(place, stages, reused=False)
    return {
        "progress": progress_of(session, list(jobs.values()), study.cancelled),
        "teachers": [
            each | {"done": jobs[each["job"]].done, "total": jobs[each["job"]].total}
            for each in results["teachers"]
        ],
        "runs": [running.get((r["cell"], r["arm"], r["seed"]), r) for r in results["runs"]],
    }
