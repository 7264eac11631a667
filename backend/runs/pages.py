"""The Run page."""

from fastapi import APIRouter

from stepwell.backend.responses import add_page
from stepwell.backend.runs import routes

router = APIRouter()

add_page(router, "/runs/{run_id}", "runs/run", routes.run)
