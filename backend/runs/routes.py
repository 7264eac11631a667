"""For training elsewhere: a run's curriculum goes out, and other runs come in."""

import json

from fastapi import APIRouter, Response

from stepwell.backend.db.tables import Json, Study
from stepwell.backend.dependencies import Reading, Running
from stepwell.backend.downloads import text_download
from stepwell.backend.permissions import allows_author
from stepwell.backend.runs.curriculum import curriculum_view
from stepwell.backend.storage import uploads
from stepwell.backend.studies import external_runs

router = APIRouter(tags=["training elsewhere"])


@router.get("/runs/{run_id}/curriculum")
def curriculum(server: Running, session: Reading, run_id: int) -> Response:
    """For `stepwell.CurriculumSampler.from_file`."""
    found = curriculum_view(session, server.services.files, run_id)
    return text_download(json.dumps(found), f"curriculum-{run_id}", "json")


@router.post("/studies/{study_id}/runs", status_code=201)
@allows_author(Study.id, "study_id", "add an arm to a study")
def log_run(server: Running, study_id: int, run: external_runs.LoggedRun) -> Json:
    try:
        path = uploads.upload_path(server.services, run.file)
        return {"id": external_runs.log_run(server.services, study_id, run, path)}
    finally:
        uploads.discard(server.services, run.file)


@router.delete("/studies/{study_id}/arms/{arm}", status_code=204)
@allows_author(Study.id, "study_id", "take an arm out of a study")
def remove_arm(server: Running, study_id: int, arm: str) -> None:
    """One that was trained elsewhere, with all its runs."""
    external_runs.remove_arm(server.services, study_id, arm)
