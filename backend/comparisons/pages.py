"""The Compare page, and the samples on which two arms differ."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.comparisons import routes
from stepwell.backend.comparisons.views import choices_view
from stepwell.backend.dependencies import Find, SessionDep
from stepwell.backend.responses import add_page, page

router = APIRouter()
MOST_CHOICES = 30
"""Of each study."""

add_page(router, "/differences", "comparisons/differences", routes.differences)


@router.get("/compare")
def compare(
    request: Request, session: SessionDep, view: routes.Compared, find: Find = ""
) -> HTMLResponse:
    studies = {arm["study"] for arm in view["arms"] if arm["study"]}
    choices = choices_view(session, studies, find, MOST_CHOICES)
    return page(request, "comparisons/compare", view, choices=choices)
