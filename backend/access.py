"""Who is asking, and whether they may.

Reading takes a viewer and any change a member, unless the route is marked otherwise. So a new route
is closed to strangers from the start.
"""

import getpass
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from stepwell.backend.api.context import Running, Server
from stepwell.backend.store import accounts
from stepwell.backend.store.team_tables import ADMIN, MEMBER, ROLES, SESSION, TOKEN, VIEWER
from stepwell.errors import RefusedError

ANYONE = "anyone"
COOKIE = "stepwell_session"
Route = TypeVar("Route", bound=Callable[..., Any])
_MARKED: dict[Callable[..., Any], str] = {}


@dataclass(frozen=True)
class Person:
    name: str
    role: str
    id: int | None = None
    """None for the one user of a server that needs no login."""
    credential: int | None = None

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def check_owns(self, author: str | None, what: str) -> None:
        if author != self.name and self.role != ADMIN:
            raise RefusedError(f"Only its author or an admin can {what}.")


def allows(role: str) -> Callable[[Route], Route]:
    def mark(route: Route) -> Route:
        _MARKED[route] = role
        return route

    return mark


def role_marked(route: Callable[..., Any]) -> str | None:
    return _MARKED.get(route)


def authorise(request: Request, server: Running) -> None:
    reads = request.method in ("GET", "HEAD")
    needed = role_marked(request.scope["endpoint"]) or (VIEWER if reads else MEMBER)
    if needed == ANYONE:
        return
    person = request.state.person = _identified(request, server)
    if person is None:
        raise RefusedError("Sign in, or send an API token as “Authorization: Bearer …”.", 401)
    if not person.may(needed):
        raise RefusedError(f"That takes the role {needed}, and yours is {person.role}.")
    # The guard has refused another site's Origin. A browser always sends one with a change.
    by_cookie = person.id is not None and _bearer(request) is None
    if by_cookie and not reads and "origin" not in request.headers:
        raise RefusedError("A change by cookie needs an Origin header. Scripts use an API token.")


def _identified(request: Request, server: Server) -> Person | None:
    with server.services.database.read() as session:
        if server.local and not accounts.has_users(session):
            return Person(getpass.getuser(), ADMIN)
        token = _bearer(request)
        kind, secret = (
            (SESSION, request.cookies.get(COOKIE, "")) if token is None else (TOKEN, token)
        )
        found = accounts.credential_of(session, kind, secret)
        if found is None or found.user is None:
            return None
        return Person(found.user.name, found.user.role, found.user.id, found.id)


def _bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _person(request: Request) -> Person:
    person: Person = request.state.person
    return person


Asker = Annotated[Person, Depends(_person)]
