"""One run, and many at once: their list and their curves."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.queries import dataset_of_snapshot
from stepwell.backend.datasets.samples import scoring_summary
from stepwell.backend.db.broken_rows import intact
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, UNLOGGED, Json, Run
from stepwell.backend.queue.progress import progress_of
from stepwell.backend.runs.curves import mean_curves
from stepwell.backend.runs.epochs import Levels, epoch_records
from stepwell.backend.runs.queries import METRICS, epochs_of, histories, newest_runs
from stepwell.backend.runs.run_groups import places_by_age
from stepwell.backend.scoring.queries import scorings_of
from stepwell.curriculum.pacing import stage_epochs
from stepwell.errors import NotFoundError
from stepwell.study.describing import plan_settings
from stepwell.study.plans import Plan


def run_view(session: Session, files: Files, run_id: int, scoring_id: int | None) -> Json:
    """On the levels of any scoring of its data; by default, that of its first study."""
    run = get(session, Run, run_id)
    job, plan, places = run.job, Plan.from_json(run.job.spec), places_by_age(session, run_id)
    dataset = places[0][1].dataset if places else dataset_of_snapshot(session, job.snapshot)
    scorings = {s.id: s for s in scorings_of(session, job.snapshot_id)}
    scorings |= {place.scoring.id: place.scoring for place, _ in places if place.scoring}
    if scoring_id is not None and scoring_id not in scorings:
        raise NotFoundError(f"Scoring {scoring_id} is not of this run's data.")
    scoring = scorings.get(scoring_id or (places and places[0][0].scoring_id) or 0)
    levels = Levels(files, scoring, job.snapshot.value)
    epochs = epoch_records(epochs_of(session, [run_id])[run_id], levels)
    stages = stage_epochs(plan.recipe.epochs, max(len(plan.order), plan.restarts))
    stages = plan.tasks.stages(plan.recipe.epochs) if plan.tasks else stages
    return {
        "id": run.id,
        "arm": places[0][0].arm if places else plan.role,
        "other_names": list(dict.fromkeys(place.arm for place, _ in places))[1:],
        "seed": plan.seed,
        "state": job.state,
        "progress": progress_of(session, [] if job.state == UNLOGGED else [job]),
        "error": job.error,
        "accuracy": job.result.get("accuracy"),
        "validation": job.result.get("validation"),
        "steps": job.result.get("updates"),
        "has_weights": "weights" in job.result,
        "dataset": {"id": dataset.id, "name": dataset.name},
        "studies": list({s.id: {"id": s.id, "name": s.name} for _, s in places}.values()),
        "logged": plan.logged,
        "kind": job.snapshot.value.kind,
        "settings": job.result.get("settings", {})
        | plan_settings(plan)
        | {f"data {k}": v for k, v in job.snapshot.value.derived.items()},
        "environment": run.environment,
        "scoring": scoring_summary(scoring) if scoring else None,
        "scorings": [scoring_summary(s) for s in scorings.values() if s.job.state == FINISHED],
        "warm_up": bool(plan.tasks and not plan.tasks.groups),
        "stage_ends": [stage.stop for stage in stages if stage],
        "epochs": epochs,
        "curves": mean_curves([epochs]) | {"level_names": levels.names},
        "log": job.log,
    }


def runs_view(session: Session, study_id: int | None, limit: int, offset: int) -> Json:
    """The newest first, each with its settings and the metrics of its latest epoch."""
    found = newest_runs(session, study_id, limit + 1, offset)
    return {"runs": intact(found[:limit], _listed), "offset": offset, "more": len(found) > limit}


def _listed(row: Sequence[Any]) -> Json:
    run_id, state, spec, done, *metrics = row
    return (
        {"id": run_id, "state": state, "role": spec["role"], "seed": spec["seed"], "epoch": done}
        | {"settings": plan_settings(Plan.from_json(spec))}
        | dict(zip(METRICS, metrics, strict=True))
    )


def histories_view(session: Session, run_ids: Sequence[int]) -> Json:
    """For each run, a list for each metric, from the first epoch."""
    found = histories(session, run_ids)
    for missing in sorted({*run_ids} - {*found}):
        raise NotFoundError(f"There is no run {missing}.")
    return {
        "runs": [
            {"id": run_id}
            | {name: [row[n] for row in found[run_id]] for n, name in enumerate(METRICS)}
            for run_id in run_ids
        ]
    }
