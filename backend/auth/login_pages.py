"""The pages that open without an account."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.auth import actions
from stepwell.backend.auth.queries import has_users
from stepwell.backend.dependencies import Reading
from stepwell.backend.exports.queries import share_with_token
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.responses import page

router = APIRouter()


@router.get("/login")
@allows(ANYONE)
def login(
    request: Request, session: Reading, then: Annotated[str, Query(alias="next")] = "/"
) -> HTMLResponse:
    then = quote(then, safe="/?=&%:+,")
    own = re.match(r"/(?!/)", then)
    return page(
        request, "auth/login", {"next": then if own else "/", "empty": not has_users(session)}
    )


@router.get("/join/{secret}")
@allows(ANYONE)
def join(request: Request, session: Reading, secret: str) -> HTMLResponse:
    found = actions.invitation(session, secret)
    return page(request, "auth/join", {"role": found.label, "name": found.user and found.user.name})


@router.get("/shared/{token}")
@allows(ANYONE)
def shared(request: Request, session: Reading, token: str) -> HTMLResponse:
    found = share_with_token(session, token)
    view = {key: getattr(found, key) for key in ("title", "page", "created", "expires")}
    return page(request, "exports/shared", view)
