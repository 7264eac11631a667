"""What a person may do. A route carries its permission; requests and pages both ask that one.

Reading takes a viewer and any change a member, unless the route is marked otherwise. So a new route
is closed to strangers from the start.
"""

import getpass
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from stepwell.backend.db.lookup import LARGEST_ID
from stepwell.backend.db.tables import ADMIN, MEMBER, ROLES, VIEWER

ANYONE = "anyone"
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
_ID = TypeAdapter(int)
"""It reads an id exactly as the route does, so that no spelling of one slips past the check."""


@dataclass(frozen=True)
class Person:
    name: str
    role: str
    id: int | None = None
    """None for the one user of a server that needs no login, and of the command line."""
    credential: int | None = None

    @classmethod
    def local(cls) -> "Person":
        return cls(getpass.getuser(), ADMIN)


@dataclass(frozen=True)
class Ownership:
    """The rows whose `column` equals the request's `parameter` must all be the person's own."""

    column: InstrumentedAttribute[int]
    parameter: str
    refusal: str

    def holds(self, session: Session, person: Person, parameters: Mapping[str, str]) -> bool:
        try:
            value = _ID.validate_python(parameters.get(self.parameter))
        except ValidationError:
            return True
        authors = select(self.column.class_.author_id).where(self.column == value).distinct()
        return not 0 < value <= LARGEST_ID or {*session.scalars(authors)} <= {person.id}


@dataclass(frozen=True)
class Permission:
    role: str
    """The least role, or ANYONE."""
    ownership: Ownership | None = None
    """It does not bind an admin."""

    def refusal(
        self, session: Session, person: Person, parameters: Mapping[str, str]
    ) -> str | None:
        """Why the person may not, if they may not."""
        if self.role == ANYONE or person.role == ADMIN:
            return None
        if ROLES.index(person.role) < ROLES.index(self.role):
            return f"That takes the role {self.role}, and yours is {person.role}."
        if self.ownership and not self.ownership.holds(session, person, parameters):
            return self.ownership.refusal
        return None


_PERMISSIONS: dict[Callable[..., Any], Permission] = {}


def allows(role: str, ownership: Ownership | None = None) -> Callable[[Endpoint], Endpoint]:
    def decorator(endpoint: Endpoint) -> Endpoint:
        _PERMISSIONS[endpoint] = Permission(role, ownership)
        return endpoint

    return decorator


def allows_author(
    column: InstrumentedAttribute[int], parameter: str, action: str
) -> Callable[[Endpoint], Endpoint]:
    refusal = f"Only its author or an admin can {action}."
    return allows(MEMBER, Ownership(column, parameter, refusal))


def permission_for(endpoint: Callable[..., Any], method: str) -> Permission:
    return _PERMISSIONS.get(endpoint) or Permission(VIEWER if method in ("GET", "HEAD") else MEMBER)
