"""Launching studies, changing them, and reading their results."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import FiniteFloat

from stepwell.backend.db.tables import Json, Study
from stepwell.backend.dependencies import Asker, Number, Offset, Reading, Running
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
    session: Reading,
    page: Offset = 0,
    q: Annotated[str, Query(description="Words of a name, dataset, author or tag.")] = "",
    tag: str = "",
    archived: bool = False,
) -> Json:
    return studies_view(session, page, search=Search(q, tag, archived))


@router.post("/studies", status_code=201)
def launch_study(server: Running, asker: Asker, document: Document) -> Json:
    design = read_design(document)
    actions.check_folders(design, server.services.config.roots(asker.id is None))
    return {"id": actions.launch(server.services, design, author=asker)}


@router.post("/studies/preview")
def preview_study(server: Running, session: Reading, asker: Asker, document: Document) -> Json:
    """What launching would do. Nothing is queued."""
    design = read_design(document)
    actions.check_folders(design, server.services.config.roots(asker.id is None))
    return preview_view(session, server.services, design)


@router.get("/studies/{study_id}")
def study(server: Running, session: Reading, study_id: int) -> Json:
    return study_view(session, server.services.files, study_id)


@router.patch("/studies/{study_id}", status_code=204)
def change_study(
    server: Running,
    study_id: int,
    name: Annotated[str | None, Body()] = None,
    tags: Annotated[list[str] | str | None, Body(description="Or one text with commas.")] = None,
    archived: Annotated[bool | None, Body()] = None,
) -> None:
    tags = tags.split(",") if isinstance(tags, str) else tags
    actions.change(server.services, study_id, name, tags, archived)


@router.delete("/studies/{study_id}", status_code=204)
@allows_author(Study.id, "study_id", "delete a study")
def delete_study(server: Running, study_id: int) -> None:
    """With its share links, and its runs that no other study has."""
    actions.delete(server.services, study_id)


@router.get("/studies/{study_id}/curves")
def curves(
    server: Running,
    session: Reading,
    study_id: int,
    cell: Offset = 0,
    arm: Annotated[list[str] | None, Query()] = None,
) -> Json:
    return curves_view(session, server.services.files, study_id, cell, arm or [])


@router.get("/studies/{study_id}/orders")
def bin_orders(server: Running, session: Reading, study_id: int, cell: Offset = 0) -> Json:
    files = server.services.files
    return orders_view(study_view(session, files, study_id), cell)


@router.post("/studies/{study_id}/confirm", status_code=201)
def confirm_order(server: Running, asker: Asker, study_id: int, cell: Offset = 0) -> Json:
    """Launch the order that validation chose against its control, on fresh seeds."""
    return {"id": actions.confirm(server.services, study_id, cell, asker)}


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    session: Reading,
    study_id: int,
    cell: Offset = 0,
    percent: Annotated[float | None, Query(ge=0, le=100, description="To reach.")] = None,
) -> Json:
    return efficiency_view(session, study_id, cell, None if percent is None else percent / 100)


@router.post("/studies/{study_id}/cancel", status_code=204)
def cancel_study(server: Running, study_id: int) -> None:
    actions.cancel(server.services, study_id)


@router.post("/studies/{study_id}/retry", status_code=204)
def retry_study(server: Running, study_id: int) -> None:
    actions.retry(server.services, study_id)


@router.post("/studies/{study_id}/seeds", status_code=204)
def add_seeds(server: Running, study_id: int, count: Annotated[int, Body(embed=True)]) -> None:
    actions.add_seeds(server.services, study_id, count)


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


@router.get("/studies/{study_id}/tasks")
def tasks(
    server: Running,
    session: Reading,
    study_id: int,
    cell: Offset = 0,
    arm: str | None = None,
    seed: Number = None,
    task: Number = None,
) -> Json:
    return tasks_view(session, server.services.files, study_id, cell, arm, seed, task)


@router.get("/runs/{run_id}/samples")
def predictions(
    server: Running,
    session: Reading,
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
    return predictions_view(session, server.services.files, run_id, *chosen)
