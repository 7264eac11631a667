"""Signing in, one's own account, and the admins' list of people."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from stepwell.backend.auth import actions
from stepwell.backend.auth.actions import SESSION_SECONDS
from stepwell.backend.auth.queries import all_users, credentials, has_users
from stepwell.backend.auth.schemas import Account, People, Secret, UserRow
from stepwell.backend.db.tables import ADMIN, INVITATION, SESSION, TOKEN, VIEWER
from stepwell.backend.dependencies import COOKIE, BaseUrl, CurrentUser, ServicesDep, SessionDep
from stepwell.backend.exports.queries import all_shares
from stepwell.backend.exports.views import share_link
from stepwell.backend.permissions import ANYONE, allows
from stepwell.backend.replies import from_attributes
from stepwell.backend.responses import add_page, page
from stepwell.errors import FieldError, InputError, RefusedError

router = APIRouter(tags=["people"])
pages = APIRouter()
Text = Annotated[str, Body(embed=True, max_length=2000)]
Role = Literal["viewer", "member", "admin"]


@dataclass(frozen=True)
class Browser:
    """Signs in whoever sent the request, by setting the session's cookie on the response."""

    request: Request
    response: Response
    services: ServicesDep
    base_url: BaseUrl

    def new_session(self, name: str, password: str) -> str:
        address = self.request.client.host if self.request.client else "unknown"
        return actions.sign_in(self.services, name, password, address)

    def set_cookie(self, secret: str) -> None:
        secure = self.base_url.startswith("https:")
        self.response.set_cookie(COOKIE, secret, SESSION_SECONDS, secure=secure, httponly=True)


async def _user_id(current_user: CurrentUser) -> int:
    if current_user.id is None:
        raise InputError("This server has no accounts. The first comes from `stepwell user add`.")
    return current_user.id


BrowserDep = Annotated[Browser, Depends()]
UserId = Annotated[int, Depends(_user_id)]


@router.post("/login", status_code=204)
@allows(ANYONE)
def sign_in(browser: BrowserDep, name: Text = "", password: Text = "") -> None:
    browser.set_cookie(browser.new_session(name, password))


@router.post("/join/{secret}", status_code=204)
@allows(ANYONE)
def join(browser: BrowserDep, secret: str, name: Text = "", password: Text = "") -> None:
    browser.set_cookie(actions.join(browser.services, secret, name, password))


@router.post("/logout", status_code=204)
@allows(VIEWER)
def sign_out(response: Response, services: ServicesDep, user: CurrentUser, user_id: UserId) -> None:
    actions.revoke(services, user.credential or 0, SESSION, user_id)
    response.delete_cookie(COOKIE)


@router.get("/account")
def account(session: SessionDep, user: CurrentUser, user_id: UserId) -> Account:
    tokens = credentials(session, TOKEN, user_id)
    return {
        "name": user.name,
        "role": user.role,
        "tokens": [{"id": t.id, "name": t.label, "created": t.created} for t in tokens],
    }


@router.post("/account/password", status_code=204, dependencies=[Depends(_user_id)])
@allows(VIEWER)
def change_password(
    browser: BrowserDep,
    user: CurrentUser,
    current: Text = "",
    password: Text = "",
    revoke_tokens: Annotated[bool, Body()] = False,
) -> None:
    """This ends the account's other sessions."""
    try:
        browser.new_session(user.name, current)
    except RefusedError as error:
        reason = "That is not your password." if error.status == 401 else str(error)
        raise FieldError({"current": reason}) from error
    actions.set_password(browser.services, user.name, password, revoke_tokens)
    sign_in(browser, user.name, password)


@router.post("/account/tokens", status_code=201)
@allows(VIEWER)
def add_token(services: ServicesDep, user_id: UserId, name: Text = "") -> Secret:
    """A token can do what its owner can, and is shown this once."""
    return {"secret": actions.add_token(services, user_id, name)}


@router.delete("/account/tokens/{token_id}", status_code=204)
@allows(VIEWER)
def revoke_token(services: ServicesDep, user_id: UserId, token_id: int) -> None:
    actions.revoke(services, token_id, TOKEN, user_id)


@router.get("/people")
@allows(ADMIN)
def people(base_url: BaseUrl, session: SessionDep) -> People:
    return {
        "people": [from_attributes(UserRow, user) for user in all_users(session)],
        "invitations": [
            {
                "id": each.id,
                "role": each.label,
                "expires": each.expires,
                "for": each.user.name if each.user else None,
                "author": each.author.name if each.author else None,
            }
            for each in credentials(session, INVITATION)
        ],
        "shares": [share_link(base_url, each) for each in all_shares(session)],
    }


@router.patch("/people/{user_id}", status_code=204)
@allows(ADMIN)
def change_person(
    services: ServicesDep,
    user_id: int,
    role: Annotated[Role | None, Body()] = None,
    disabled: Annotated[bool | None, Body()] = None,
) -> None:
    actions.change_user(services, user_id, role, disabled)


@router.post("/invitations", status_code=201)
@allows(ADMIN)
def invite(
    services: ServicesDep,
    base_url: BaseUrl,
    author_id: UserId,
    role: Annotated[Role, Body()] = "member",
    user: Annotated[int | None, Body(description="To let this one set a new password.")] = None,
) -> Secret:
    return {"secret": f"{base_url}/join/{actions.invite(services, author_id, role, user)}"}


@router.delete("/invitations/{invitation_id}", status_code=204)
@allows(ADMIN)
def withdraw_invitation(services: ServicesDep, invitation_id: int) -> None:
    actions.revoke(services, invitation_id, INVITATION)


@pages.get("/login")
@allows(ANYONE)
def login_page(
    request: Request, session: SessionDep, then: Annotated[str, Query(alias="next")] = "/"
) -> HTMLResponse:
    then = quote(then, safe="/?=&%:+,")
    on_this_site = re.match(r"/(?!/)", then)
    view = {"next": then if on_this_site else "/", "empty": not has_users(session)}
    return page(request, "auth/login", view)


@pages.get("/join/{secret}")
@allows(ANYONE)
def join_page(request: Request, session: SessionDep, secret: str) -> HTMLResponse:
    link = actions.get_invitation(session, secret)
    return page(request, "auth/join", {"role": link.label, "name": link.user and link.user.name})


add_page(pages, "/account", "auth/account", account)
add_page(pages, "/people", "auth/people", people)
