"""Workers and the queue."""

from fastapi import APIRouter

from stepwell.backend.admin.schemas import Workers
from stepwell.backend.admin.workers import workers_view
from stepwell.backend.dependencies import AppStateDep, SessionDep
from stepwell.backend.responses import add_page

router = APIRouter(tags=["admin"])
pages = APIRouter()


@router.get("/workers")
def workers(app_state: AppStateDep, session: SessionDep) -> Workers:
    return workers_view(session, app_state.sweeper.errors)


add_page(pages, "/workers", "admin/workers", workers)
