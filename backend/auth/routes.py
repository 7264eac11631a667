"""Signing in, one's own account, and the admins' list of people."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response

from stepwell.backend.auth import actions
from stepwell.backend.auth.queries import all_users, credentials
from stepwell.backend.db.tables import ADMIN, INVITATION, SESSION, TOKEN, VIEWER, Json
from stepwell.backend.dependencies import (
    COOKIE,
    AppState,
    AppStateDep,
    CurrentUser,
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
    secret = actions.sign_in(app_state.services, name, password, _client(request))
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
    _set_cookie(
        request, response, app_state, actions.join(app_state.services, secret, name, password)
    )


@router.post("/logout", status_code=204)
@allows(VIEWER)
def sign_out(response: Response, app_state: AppStateDep, current_user: CurrentUser) -> None:
    actions.revoke(
        app_state.services, current_user.credential or 0, SESSION, _account(current_user)
    )
    response.delete_cookie(COOKIE)


@router.get("/account")
def account(session: SessionDep, current_user: CurrentUser) -> Json:
    tokens = credentials(session, TOKEN, _account(current_user))
    own = [{"id": token.id, "name": token.label, "created": token.created} for token in tokens]
    return {"name": current_user.name, "role": current_user.role, "tokens": own}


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
    """It ends the account's other sessions."""
    _account(current_user)
    try:
        actions.sign_in(app_state.services, current_user.name, current, _client(request))
    except RefusedError as error:
        reason = "That is not your password." if error.status == 401 else str(error)
        raise FieldError({"current": reason}) from error
    actions.set_password(app_state.services, current_user.name, password, revoke_tokens)
    sign_in(request, response, app_state, current_user.name, password)


@router.post("/account/tokens", status_code=201)
@allows(VIEWER)
def add_token(app_state: AppStateDep, current_user: CurrentUser, name: Text = "") -> Json:
    """It can do what its owner can, and is shown this once."""
    return {"secret": actions.add_token(app_state.services, _account(current_user), name)}


@router.delete("/account/tokens/{token_id}", status_code=204)
@allows(VIEWER)
def revoke_token(app_state: AppStateDep, current_user: CurrentUser, token_id: int) -> None:
    actions.revoke(app_state.services, token_id, TOKEN, _account(current_user))


@router.get("/people")
@allows(ADMIN)
def people(request: Request, app_state: AppStateDep, session: SessionDep) -> Json:
    shown = ("id", "name", "role", "disabled", "created")
    return {
        "people": [{key: getattr(user, key) for key in shown} for user in all_users(session)],
        "invitations": [
            {"id": each.id, "role": each.label, "expires": each.expires}
            | {"for": each.user.name if each.user else None}
            | {"author": each.author.name if each.author else None}
            for each in credentials(session, INVITATION)
        ],
        "shares": [share_record(request, app_state, each) for each in all_shares(session)],
    }


@router.patch("/people/{user_id}", status_code=204)
@allows(ADMIN)
def change_person(
    app_state: AppStateDep,
    user_id: int,
    role: Annotated[Role | None, Body()] = None,
    disabled: Annotated[bool | None, Body()] = None,
) -> None:
    actions.change_user(app_state.services, user_id, role, disabled)


@router.post("/invitations", status_code=201)
@allows(ADMIN)
def invite(
    request: Request,
    app_state: AppStateDep,
    current_user: CurrentUser,
    role: Annotated[Role, Body()] = "member",
    user: Annotated[int | None, Body(description="To let this one set a new password.")] = None,
) -> Json:
    secret = actions.invite(app_state.services, _account(current_user), role, user)
    return {"secret": address_of(request, app_state, f"/join/{secret}")}


@router.delete("/invitations/{invitation_id}", status_code=204)
@allows(ADMIN)
def withdraw_invitation(app_state: AppStateDep, invitation_id: int) -> None:
    actions.revoke(app_state.services, invitation_id, INVITATION)


def _account(current_user: Person) -> int:
    if current_user.id is None:
        raise InputError("This server has no accounts. The first comes from `stepwell user add`.")
    return current_user.id


def _client(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def _set_cookie(request: Request, response: Response, app_state: AppState, secret: str) -> None:
    secure = address_of(request, app_state, "").startswith("https:")
    response.set_cookie(COOKIE, secret, actions.SESSION_SECONDS, secure=secure, httponly=True)
