"""Many runs at once: their list, and their curves."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from stepwell.backend.db.broken_rows import intact
from stepwell.backend.db.tables import Json
from stepwell.backend.runs.queries import METRICS, histories, newest_runs
from stepwell.errors import NotFoundError
from stepwell.study.describing import plan_settings
from stepwell.study.plans import Plan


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
