"""What routes are handed: the app's state, a database session and the current user."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import Depends, Query, Request
from fastapi.routing import iter_route_contexts
from pydantic import Field
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.auth import queries as auth_queries
from stepwell.backend.db.lookup import LARGEST_ID
from stepwell.backend.db.tables import SESSION, TOKEN
from stepwell.backend.permissions import ANYONE, Person, permission_for
from stepwell.backend.queue.sweeper import Sweeper
from stepwell.backend.services import Services
from stepwell.errors import RefusedError

COOKIE = "stepwell_session"
Offset = Annotated[int, Query(ge=0, le=10**7)]
Find = Annotated[str, Query(max_length=200, description="Words that narrow a long list.")]
Number = Annotated[int | None, Query(ge=0, le=2**31 - 1)]
Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]


@dataclass(frozen=True)
class AppState:
    services: Services
    sweeper: Sweeper
    local: bool
    """Whether only this machine can reach it, so that it needs no login until it has accounts."""


async def _app_state(request: Request) -> AppState:
    app_state: AppState = request.app.state.stepwell
    return app_state


AppStateDep = Annotated[AppState, Depends(_app_state)]


async def _services(app_state: AppStateDep) -> Services:
    return app_state.services


ServicesDep = Annotated[Services, Depends(_services)]


async def _files(services: ServicesDep) -> Files:
    return services.files


FilesDep = Annotated[Files, Depends(_files)]


def _session(services: ServicesDep) -> Iterator[Session]:
    with services.database.read() as session:
        yield session


SessionDep = Annotated[Session, Depends(_session)]


async def _current_user(request: Request) -> Person:
    person: Person = request.state.person
    return person


CurrentUser = Annotated[Person, Depends(_current_user)]


async def _base_url(request: Request, services: ServicesDep) -> str:
    """What comes before the path in a link for other people to open."""
    return str(services.config.public_url or request.base_url).rstrip("/")


BaseUrl = Annotated[str, Depends(_base_url)]


def authorise(request: Request, app_state: AppStateDep) -> None:
    """Runs before every route: finds the current user, and checks the route's permission."""
    permission = permission_for(request.scope["endpoint"], request.method)
    if permission.role == ANYONE:
        return
    with app_state.services.database.read() as session:
        person = request.state.person = _authenticate(request, app_state, session)
        if person is None:
            raise RefusedError(_how_to_sign_in(request), 401)
        parameters = {**request.query_params, **request.path_params}
        if refusal := permission.refusal(session, person, parameters):
            raise RefusedError(refusal)
    # The middleware has refused another site's Origin. A browser always sends one with a change.
    by_cookie = person.id is not None and _bearer(request) is None
    if by_cookie and request.method not in ("GET", "HEAD") and "origin" not in request.headers:
        raise RefusedError("A change by cookie needs an Origin header. Scripts use an API token.")


def may(request: Request, session: Session, method: str, address: object) -> bool:
    """Whether `authorise` would let the person who asked for a page make that request too."""
    person, parts = getattr(request.state, "person", None), urlsplit(str(address))
    for route in iter_route_contexts(request.app.routes):
        match = method in (route.methods or ()) and route.path_regex.match(parts.path)
        if match and route.endpoint:
            permission = permission_for(route.endpoint, method)
            parameters = dict(parse_qsl(parts.query)) | match.groupdict()
            return person is not None and not permission.refusal(session, person, parameters)
    raise LookupError(f"A page offers {method} {address}, which no route answers.")


def _authenticate(request: Request, app_state: AppState, session: Session) -> Person | None:
    if app_state.local and not auth_queries.has_users(session):
        return Person.local()
    token = _bearer(request)
    kind, secret = (SESSION, request.cookies.get(COOKIE, "")) if token is None else (TOKEN, token)
    credential = auth_queries.credential_of(session, kind, secret)
    if credential is None or credential.user is None:
        return None
    return Person(credential.user.name, credential.user.role, credential.user.id, credential.id)


def _how_to_sign_in(request: Request) -> str:
    if _bearer(request) is not None:
        return "That API token is unknown or has been revoked. Make one on the Account page."
    if "origin" in request.headers or COOKIE in request.cookies:
        return "Your session has ended. Sign in again, in another tab to keep what you have typed."
    return "Sign in, or send an API token as “Authorization: Bearer …”."


def _bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None
