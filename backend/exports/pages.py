"""The Export and Share pages, and what a share link opens."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.dependencies import FilesDep, SessionDep
from stepwell.backend.exports import routes
from stepwell.backend.exports.queries import share_with_token
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.responses import add_page, page
from stepwell.backend.studies.views import study_view

router = APIRouter()

add_page(router, "/shares", "exports/shares", routes.shares)


@router.get("/studies/{study_id}/export")
def export(request: Request, files: FilesDep, session: SessionDep, study_id: int) -> HTMLResponse:
    view, record = study_view(session, files, study_id), routes.export(session, study_id)
    return page(request, "exports/export", view, cell=view["cells"][0], record=record)


@router.get("/shared/{token}")
@allows(ANYONE)
def shared(request: Request, session: SessionDep, token: str) -> HTMLResponse:
    found = share_with_token(session, token)
    view = {key: getattr(found, key) for key in ("title", "page", "created", "expires")}
    return page(request, "exports/shared", view)
