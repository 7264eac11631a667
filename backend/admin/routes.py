"""Workers and the queue."""

from fastapi import APIRouter

from stepwell.backend.admin.workers import workers_view
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import AppStateDep, SessionDep

router = APIRouter(tags=["admin"])


@router.get("/workers")
def workers(app_state: AppStateDep, session: SessionDep) -> Json:
    return workers_view(session, app_state.sweeper.troubles)
