"""The Workers page."""

from fastapi import APIRouter

from stepwell.backend.admin import routes
from stepwell.backend.responses import add_page

router = APIRouter()

add_page(router, "/workers", "admin/workers", routes.workers)
