"""Runs, with their curves, curriculum and weights."""

import json
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Run
from stepwell.backend.dependencies import FilesDep, Id, Offset, SessionDep
from stepwell.backend.responses import add_page, text_download
from stepwell.backend.runs.curriculum import curriculum_view
from stepwell.backend.runs.schemas import CurriculumFile, RunDetail, RunHistories, RunList
from stepwell.backend.runs.views import histories_view, run_view, runs_view
from stepwell.errors import NotFoundError

router = APIRouter(tags=["runs"])
pages = APIRouter()


@router.get("/runs")
def runs(
    session: SessionDep,
    study: Annotated[Id | None, Query(description="Only its students.")] = None,
    limit: Annotated[int, Query(ge=1, le=2000)] = 200,
    offset: Offset = 0,
) -> RunList:
    return runs_view(session, study, limit, offset)


@router.get("/runs/curves")
def histories(session: SessionDep, run: Annotated[list[Id], Query(max_length=200)]) -> RunHistories:
    return histories_view(session, run)


@router.get("/runs/{run_id}")
def run(files: FilesDep, session: SessionDep, run_id: int, scoring: int | None = None) -> RunDetail:
    return run_view(session, files, run_id, scoring)


@router.get("/runs/{run_id}/curriculum", response_model=CurriculumFile)
def curriculum(files: FilesDep, session: SessionDep, run_id: int) -> Response:
    """For `stepwell.CurriculumSampler.from_file`."""
    text = json.dumps(curriculum_view(session, files, run_id))
    return text_download(text, f"curriculum-{run_id}", "json")


@router.get("/runs/{run_id}/weights", response_class=FileResponse)
def weights(files: FilesDep, session: SessionDep, run_id: int) -> FileResponse:
    stored = get(session, Run, run_id).job.result.get("weights")
    if stored is None:
        raise NotFoundError(f"Run {run_id} has not finished, so it has no weights yet.")
    return FileResponse(files.local(stored), filename=f"run-{run_id}.safetensors")


add_page(pages, "/runs/{run_id}", "runs/run", run)
