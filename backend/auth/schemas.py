"""The replies about accounts."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from stepwell.backend.db.tables import ROLES
from stepwell.backend.exports.schemas import ShareLink
from stepwell.backend.schemas import Reply, Timestamp, one_of

RoleName = Annotated[str, one_of(*ROLES)]
# The key is no Python name.
_Invitee = TypedDict(
    "_Invitee", {"for": Annotated[str | None, Field(description="Whose password it sets, if any.")]}
)


class ApiToken(Reply):
    """An API token, without its secret."""

    id: int
    name: str
    created: Timestamp


class Account(Reply):
    """The Account page of whoever asks."""

    name: str
    role: RoleName
    tokens: list[ApiToken]


class Secret(Reply):
    """A new API token, or the address of a new invitation. It is shown only once."""

    secret: str


class UserRow(Reply):
    """An account in the list."""

    id: int
    name: str
    role: RoleName
    disabled: bool
    created: Timestamp


class Invitation(Reply, _Invitee):
    """A link that works once: to make an account, or to set a password."""

    id: int
    role: RoleName
    expires: Timestamp | None
    author: str | None


class People(Reply):
    """The People page: accounts, open invitations and share links."""

    people: list[UserRow]
    invitations: list[Invitation]
    shares: list[ShareLink]
