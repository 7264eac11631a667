"""The Review page, and a version's changes."""

from fastapi import APIRouter

from stepwell.backend.responses import add_page
from stepwell.backend.review import routes

router = APIRouter()

add_page(router, "/datasets/{dataset_id}/review", "review/review", routes.review)
add_page(router, "/datasets/{dataset_id}/changes", "review/changes", routes.changes)
