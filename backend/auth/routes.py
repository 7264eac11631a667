"""Signing in, one's own account, and the admins' list of people."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response

from stepwell.backend.auth import actions
from stepwell.backend.auth.queries import all_users, credentials
from stepwell.backend.auth.schemas import Account, People, Secret
from stepwell.backend.db.tables import ADMIN, INVITATION, SESSION, TOKEN, VIEWER
from stepwell.backend.dependencies import (
    COOKIE,
    AppState,
    AppStateDep,
    CurrentUser,
    ServicesDep,
    SessionDep,
    address_of,
)
from stepwell.backend.exports.queries import all_shares
from stepwell.backend.exports.views import share_record
from stepwell.backend.permissions import ANYONE, Person, allows
from stepwell.errors import FieldError, InputError, RefusedError

router = APIRouter(tags=["people"])
Text = Annotated[str, Body(embed=True, max_length=2000)]
Role = Literal["viewer", "member", "admin"]


@router.post("/login", status_code=204)
@allows(ANYONE)
def sign_in(
    request: Request,
    response: Response,
    app_state: AppStateDep,
    name: Text = "",
    password: Text = "",
) -> None:
    secret = actions.sign_in(app_state.services, name, password, _client_address(request))
    _set_cookie(request, response, app_state, secret)


@router.post("/join/{secret}", status_code=204)
@allows(ANYONE)
def join(
    request: Request,
    response: Response,
    app_state: AppStateDep,
    secret: str,
    name: Text = "",
    password: Text = "",
) -> None:
    session_secret = actions.join(app_state.services, secret, name, password)
    _set_cookie(request, response, app_state, session_secret)


@router.post("/logout", status_code=204)
@allows(VIEWER)
def sign_out(response: Response, services: ServicesDep, current_user: CurrentUser) -> None:
    actions.revoke(services, current_user.credential or 0, SESSION, _user_id(current_user))
    response.delete_cookie(COOKIE)


@router.get("/account")
def account(session: SessionDep, current_user: CurrentUser) -> Account:
    tokens = credentials(session, TOKEN, _user_id(current_user))
    return {
        "name": current_user.name,
        "role": current_user.role,
        "tokens": [{"id": t.id, "name": t.label, "created": t.created} for t in tokens],
    }


@router.post("/account/password", status_code=204)
@allows(VIEWER)
def change_password(
    request: Request,
    response: Response,
    app_state: AppStateDep,
    current_user: CurrentUser,
    current: Text = "",
    password: Text = "",
    revoke_tokens: Annotated[bool, Body()] = False,
) -> None:
    """This ends the account's other sessions."""
    _user_id(current_user)
    try:
        actions.sign_in(app_state.services, current_user.name, current, _client_address(request))
    except RefusedError as error:
        reason = "That is not your password." if error.status == 401 else str(error)
        raise FieldError({"current": reason}) from error
    actions.set_password(app_state.services, current_user.name, password, revoke_tokens)
    sign_in(request, response, app_state, current_user.name, password)


@router.post("/account/tokens", status_code=201)
@allows(VIEWER)
def add_token(services: ServicesDep, current_user: CurrentUser, name: Text = "") -> Secret:
    """A token can do what its owner can, and is shown this once."""
    return {"secret": actions.add_token(services, _user_id(current_user), name)}


@router.delete("/account/tokens/{token_id}", status_code=204)
@allows(VIEWER)
def revoke_token(services: ServicesDep, current_user: CurrentUser, token_id: int) -> None:
    actions.revoke(services, token_id, TOKEN, _user_id(current_user))


@router.get("/people")
@allows(ADMIN)
def people(request: Request, app_state: AppStateDep, session: SessionDep) -> People:
    return {
        "people": [
            {
                "id": u.id,
                "name": u.name,
                "role": u.role,
                "disabled": u.disabled,
                "created": u.created,
            }
            for u in all_users(session)
        ],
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
        "shares": [share_record(request, app_state, each) for each in all_shares(session)],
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
    request: Request,
    app_state: AppStateDep,
    current_user: CurrentUser,
    role: Annotated[Role, Body()] = "member",
    user: Annotated[int | None, Body(description="To let this one set a new password.")] = None,
) -> Secret:
    secret = actions.invite(app_state.services, _user_id(current_user), role, user)
    return {"secret": address_of(request, app_state, f"/join/{secret}")}


@router.delete("/invitations/{invitation_id}", status_code=204)
@allows(ADMIN)
def withdraw_invitation(services: ServicesDep, invitation_id: int) -> None:
    actions.revoke(services, invitation_id, INVITATION)


def _user_id(current_user: Person) -> int:
    if current_user.id is None:
        raise InputError("This server has no accounts. The first comes from `stepwell user add`.")
    return current_user.id


def _client_address(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def _set_cookie(request: Request, response: Response, app_state: AppState, secret: str) -> None:
    secure = address_of(request, app_state, "").startswith("https:")
    response.set_cookie(COOKIE, secret, actions.SESSION_SECONDS, secure=secure, httponly=True)
