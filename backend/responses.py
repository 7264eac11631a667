"""From a view to an HTML reply."""

from functools import partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from stepwell.backend.access import may
from stepwell.backend.db.tables import Json
from stepwell.frontend.links import Address
from stepwell.frontend.templating import render


def page(
    request: Request, template: str, view: Json, status: int = 200, **more: Any
) -> HTMLResponse:
    here = Address(request.url.path, tuple(request.query_params.multi_items()))
    person = getattr(request.state, "person", None)
    with request.app.state.server.services.database.read() as session:
        permitted = partial(may, request, session)
        html = render(template, permitted, view=view, here=here, person=person, **more)
    # So that Back shows the page as it is now, not as it was first loaded.
    return HTMLResponse(html, status, {"Cache-Control": "no-store"})
