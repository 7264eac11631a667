"""Signing in, one's own account, and the admins' list of people."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response

from stepwell.backend.auth import actions
from stepwell.backend.auth.queries import all_users, credentials
from stepwell.backend.db.tables import ADMIN, INVITATION, SESSION, TOKEN, VIEWER, Json
from stepwell.backend.dependencies import COOKIE, Asker, Reading, Running, Server, address_of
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
    request: Request, response: Response, server: Running, name: Text = "", password: Text = ""
) -> None:
    secret = actions.sign_in(server.services, name, password, _client(request))
    _set_cookie(request, response, server, secret)


@router.post("/join/{secret}", status_code=204)
@allows(ANYONE)
def join(
    request: Request,
    response: Response,
    server: Running,
    secret: str,
    name: Text = "",
    password: Text = "",
) -> None:
    _set_cookie(request, response, server, actions.join(server.services, secret, name, password))


@router.post("/logout", status_code=204)
@allows(VIEWER)
def sign_out(response: Response, server: Running, asker: Asker) -> None:
    actions.revoke(server.services, asker.credential or 0, SESSION, _account(asker))
    response.delete_cookie(COOKIE)


@router.get("/account")
def account(session: Reading, asker: Asker) -> Json:
    tokens = credentials(session, TOKEN, _account(asker))
    own = [{"id": token.id, "name": token.label, "created": token.created} for token in tokens]
    return {"name": asker.name, "role": asker.role, "tokens": own}


@router.post("/account/password", status_code=204)
@allows(VIEWER)
def change_password(
    request: Request,
    response: Response,
    server: Running,
    asker: Asker,
    current: Text = "",
    password: Text = "",
    revoke_tokens: Annotated[bool, Body()] = False,
) -> None:
    """It ends the account's other sessions."""
    _account(asker)
    try:
        actions.sign_in(server.services, asker.name, current, _client(request))
    except RefusedError as error:
        reason = "That is not your password." if error.status == 401 else str(error)
        raise FieldError({"current": reason}) from error
    actions.set_password(server.services, asker.name, password, revoke_tokens)
    sign_in(request, response, server, asker.name, password)


@router.post("/account/tokens", status_code=201)
@allows(VIEWER)
def add_token(server: Running, asker: Asker, name: Text = "") -> Json:
    """It can do what its owner can, and is shown this once."""
    return {"secret": actions.add_token(server.services, _account(asker), name)}


@router.delete("/account/tokens/{token_id}", status_code=204)
@allows(VIEWER)
def revoke_token(server: Running, asker: Asker, token_id: int) -> None:
    actions.revoke(server.services, token_id, TOKEN, _account(asker))


@router.get("/people")
@allows(ADMIN)
def people(request: Request, server: Running, session: Reading) -> Json:
    shown = ("id", "name", "role", "disabled", "created")
    return {
        "people": [{key: getattr(user, key) for key in shown} for user in all_users(session)],
        "invitations": [
            {"id": each.id, "role": each.label, "expires": each.expires}
            | {"for": each.user.name if each.user else None}
            | {"author": each.author.name if each.author else None}
            for each in credentials(session, INVITATION)
        ],
        "shares": [share_record(request, server, each) for each in all_shares(session)],
    }


@router.patch("/people/{user_id}", status_code=204)
@allows(ADMIN)
def change_person(
    server: Running,
    user_id: int,
    role: Annotated[Role | None, Body()] = None,
    disabled: Annotated[bool | None, Body()] = None,
) -> None:
    actions.change_user(server.services, user_id, role, disabled)


@router.post("/invitations", status_code=201)
@allows(ADMIN)
def invite(
    request: Request,
    server: Running,
    asker: Asker,
    role: Annotated[Role, Body()] = "member",
    user: Annotated[int | None, Body(description="To let this one set a new password.")] = None,
) -> Json:
    secret = actions.invite(server.services, _account(asker), role, user)
    return {"secret": address_of(request, server, f"/join/{secret}")}


@router.delete("/invitations/{invitation_id}", status_code=204)
@allows(ADMIN)
def withdraw_invitation(server: Running, invitation_id: int) -> None:
    actions.revoke(server.services, invitation_id, INVITATION)


def _account(asker: Person) -> int:
    if asker.id is None:
        raise InputError("This server has no accounts. The first comes from `stepwell user add`.")
    return asker.id


def _client(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def _set_cookie(request: Request, response: Response, server: Server, secret: str) -> None:
    secure = address_of(request, server, "").startswith("https:")
    response.set_cookie(COOKIE, secret, actions.SESSION_SECONDS, secure=secure, httponly=True)
