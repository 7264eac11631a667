"""Workers and the queue."""

from fastapi import APIRouter

from stepwell.backend.admin.workers import workers_view
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import Reading, Running

router = APIRouter(tags=["admin"])


@router.get("/workers")
def workers(server: Running, session: Reading) -> Json:
    return workers_view(session, server.sweeper.troubles)
