"""Signing in and joining, which need no account, and the Account and People pages."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.auth import actions, routes
from stepwell.backend.auth.queries import has_users
from stepwell.backend.dependencies import SessionDep
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.responses import add_page, page

router = APIRouter()

add_page(router, "/account", "auth/account", routes.account)
add_page(router, "/people", "auth/people", routes.people)


@router.get("/login")
@allows(ANYONE)
def login(
    request: Request, session: SessionDep, then: Annotated[str, Query(alias="next")] = "/"
) -> HTMLResponse:
    then = quote(then, safe="/?=&%:+,")
    on_this_site = re.match(r"/(?!/)", then)
    view = {"next": then if on_this_site else "/", "empty": not has_users(session)}
    return page(request, "auth/login", view)


@router.get("/join/{secret}")
@allows(ANYONE)
def join(request: Request, session: SessionDep, secret: str) -> HTMLResponse:
    link = actions.get_invitation(session, secret)
    return page(request, "auth/join", {"role": link.label, "name": link.user and link.user.name})
