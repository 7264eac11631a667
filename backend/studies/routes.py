"""Studies, runs and workers."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from fastapi.responses import FileResponse
from pydantic import Field

from stepwell.backend.access import Asker
from stepwell.backend.admin.workers import workers_view
from stepwell.backend.db.lookup import LARGEST_ID, get
from stepwell.backend.db.tables import Json, Run, Study
from stepwell.backend.dependencies import Offset, Reading, Running
from stepwell.backend.permissions import allows_author
from stepwell.backend.runs.curves import curves_view
from stepwell.backend.runs.listing import histories_view, runs_view
from stepwell.backend.runs.views import run_view
from stepwell.backend.studies import actions, confirm, editing
from stepwell.backend.studies.bin_orders import orders_view
from stepwell.backend.studies.efficiency import efficiency_view
from stepwell.backend.studies.listing import studies_view
from stepwell.backend.studies.new_study.preview import preview_view
from stepwell.backend.studies.queries import Search
from stepwell.backend.studies.views import study_view
from stepwell.errors import NotFoundError
from stepwell.study.reading import read_design

router = APIRouter(tags=["studies"])
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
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
    editing.change(server.services, study_id, name, tags, archived)


@router.delete("/studies/{study_id}", status_code=204)
@allows_author(Study.id, "study_id", "delete a study")
def delete_study(server: Running, study_id: int) -> None:
    """With its share links, and its runs that no other study has."""
    editing.delete(server.services, study_id)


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
    return {"id": confirm.confirm(server.services, study_id, cell, asker)}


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


@router.get("/runs")
def runs(
    session: Reading,
    study: Annotated[Id | None, Query(description="Only its students.")] = None,
    limit: Annotated[int, Query(ge=1, le=2000)] = 200,
    offset: Offset = 0,
) -> Json:
    return runs_view(session, study, limit, offset)


@router.get("/runs/curves")
def histories(session: Reading, run: Annotated[list[Id], Query(max_length=200)]) -> Json:
    return histories_view(session, run)


@router.get("/runs/{run_id}")
def run(server: Running, session: Reading, run_id: int, scoring: int | None = None) -> Json:
    return run_view(session, server.services.files, run_id, scoring)


@router.get("/runs/{run_id}/weights")
def weights(server: Running, session: Reading, run_id: int) -> FileResponse:
    stored = get(session, Run, run_id).job.result.get("weights")
    if stored is None:
        raise NotFoundError(f"Run {run_id} has not finished, so it has no weights yet.")
    return FileResponse(server.services.files.local(stored), filename=f"run-{run_id}.safetensors")


@router.get("/workers")
def workers(server: Running, session: Reading) -> Json:
    return workers_view(session, server.sweeper.troubles)
