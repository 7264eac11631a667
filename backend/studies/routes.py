"""Launching studies, changing them, and reading their results."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import FiniteFloat

from stepwell.backend.db.tables import Json, Study
from stepwell.backend.dependencies import AppStateDep, CurrentUser, Number, Offset, SessionDep
from stepwell.backend.permissions import allows_author
from stepwell.backend.runs.curves import curves_view
from stepwell.backend.storage import uploads
from stepwell.backend.studies import actions, external_runs
from stepwell.backend.studies.bin_orders import orders_view
from stepwell.backend.studies.efficiency import efficiency_view
from stepwell.backend.studies.listing import studies_view
from stepwell.backend.studies.new_study.preview import preview_view
from stepwell.backend.studies.queries import Search
from stepwell.backend.studies.task_samples import predictions_view
from stepwell.backend.studies.tasks import tasks_view
from stepwell.backend.studies.views import study_view
from stepwell.study.reading import read_design
from stepwell.study.task_settings import Tasks

router = APIRouter(tags=["studies"])
Document = Annotated[Json, Body(description="A study, in the shape of a study file.")]


@router.get("/studies")
def studies(
    session: SessionDep,
    page: Offset = 0,
    q: Annotated[str, Query(description="Words of a name, dataset, author or tag.")] = "",
    tag: str = "",
    archived: bool = False,
) -> Json:
    return studies_view(session, page, search=Search(q, tag, archived))


@router.post("/studies", status_code=201)
def launch_study(app_state: AppStateDep, current_user: CurrentUser, document: Document) -> Json:
    design = read_design(document)
    actions.check_folders(design, app_state.services.config.roots(current_user.id is None))
    return {"id": actions.launch(app_state.services, design, author=current_user)}


@router.post("/studies/preview")
def preview_study(
    app_state: AppStateDep, session: SessionDep, current_user: CurrentUser, document: Document
) -> Json:
    """What launching would do. Nothing is queued."""
    design = read_design(document)
    actions.check_folders(design, app_state.services.config.roots(current_user.id is None))
    return preview_view(session, app_state.services, design)


@router.get("/studies/{study_id}")
def study(app_state: AppStateDep, session: SessionDep, study_id: int) -> Json:
    return study_view(session, app_state.services.files, study_id)


@router.patch("/studies/{study_id}", status_code=204)
def change_study(
    app_state: AppStateDep,
    study_id: int,
    name: Annotated[str | None, Body()] = None,
    tags: Annotated[list[str] | str | None, Body(description="Or one text with commas.")] = None,
    archived: Annotated[bool | None, Body()] = None,
) -> None:
    tags = tags.split(",") if isinstance(tags, str) else tags
    actions.change(app_state.services, study_id, name, tags, archived)


@router.delete("/studies/{study_id}", status_code=204)
@allows_author(Study.id, "study_id", "delete a study")
def delete_study(app_state: AppStateDep, study_id: int) -> None:
    """With its share links, and its runs that no other study has."""
    actions.delete(app_state.services, study_id)


@router.get("/studies/{study_id}/curves")
def curves(
    app_state: AppStateDep,
    session: SessionDep,
    study_id: int,
    cell: Offset = 0,
    arm: Annotated[list[str] | None, Query()] = None,
) -> Json:
    return curves_view(session, app_state.services.files, study_id, cell, arm or [])


@router.get("/studies/{study_id}/orders")
def bin_orders(
    app_state: AppStateDep, session: SessionDep, study_id: int, cell: Offset = 0
) -> Json:
    files = app_state.services.files
    return orders_view(study_view(session, files, study_id), cell)


@router.post("/studies/{study_id}/confirm", status_code=201)
def confirm_order(
    app_state: AppStateDep, current_user: CurrentUser, study_id: int, cell: Offset = 0
) -> Json:
    """Launch the order that validation chose against its control, on fresh seeds."""
    return {"id": actions.confirm(app_state.services, study_id, cell, current_user)}


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    session: SessionDep,
    study_id: int,
    cell: Offset = 0,
    percent: Annotated[float | None, Query(ge=0, le=100, description="To reach.")] = None,
) -> Json:
    return efficiency_view(session, study_id, cell, None if percent is None else percent / 100)


@router.post("/studies/{study_id}/cancel", status_code=204)
def cancel_study(app_state: AppStateDep, study_id: int) -> None:
    actions.cancel(app_state.services, study_id)


@router.post("/studies/{study_id}/retry", status_code=204)
def retry_study(app_state: AppStateDep, study_id: int) -> None:
    actions.retry(app_state.services, study_id)


@router.post("/studies/{study_id}/seeds", status_code=204)
def add_seeds(
    app_state: AppStateDep, study_id: int, count: Annotated[int, Body(embed=True)]
) -> None:
    actions.add_seeds(app_state.services, study_id, count)


@router.post("/studies/{study_id}/runs", status_code=201)
@allows_author(Study.id, "study_id", "add an arm to a study")
def log_run(app_state: AppStateDep, study_id: int, run: external_runs.LoggedRun) -> Json:
    try:
        path = uploads.upload_path(app_state.services, run.file)
        return {"id": external_runs.log_run(app_state.services, study_id, run, path)}
    finally:
        uploads.discard(app_state.services, run.file)


@router.delete("/studies/{study_id}/arms/{arm}", status_code=204)
@allows_author(Study.id, "study_id", "take an arm out of a study")
def remove_arm(app_state: AppStateDep, study_id: int, arm: str) -> None:
    """One that was trained elsewhere, with all its runs."""
    external_runs.remove_arm(app_state.services, study_id, arm)


@router.get("/studies/{study_id}/tasks")
def tasks(
    app_state: AppStateDep,
    session: SessionDep,
    study_id: int,
    cell: Offset = 0,
    arm: str | None = None,
    seed: Number = None,
    task: Number = None,
) -> Json:
    return tasks_view(session, app_state.services.files, study_id, cell, arm, seed, task)


@router.get("/runs/{run_id}/samples")
def predictions(
    app_state: AppStateDep,
    session: SessionDep,
    run_id: int,
    task: Offset = 0,
    min_task_size: Offset = Tasks.min_task_size,
    epoch: Number = None,
    low: FiniteFloat | None = None,
    high: FiniteFloat | None = None,
    page: Offset = 0,
) -> Json:
    """A task's test samples, or with `epoch` its training samples and their losses."""
    chosen = (task, min_task_size, epoch, low, high, page)
    return predictions_view(session, app_state.services.files, run_id, *chosen)
