"""Making, listing and revoking share links."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.access import Asker
from stepwell.backend.db.tables import Comparison, Json
from stepwell.backend.db.team_tables import MEMBER, Share
from stepwell.backend.dependencies import Reading, Running, Server, address_of
from stepwell.backend.exports import actions
from stepwell.backend.exports.queries import shares_of
from stepwell.backend.permissions import allows

router = APIRouter(tags=["shares"])
Kind = Literal["study", "comparison"]
Items = Annotated[list[str] | None, Query(description="In place of a comparison's saved ones.")]


class NewShare(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Kind
    id: int
    images: bool = Field(False, description="Also show some test images or questions.")
    days: float | None = Field(None, gt=0, le=3650, description="By default it does not expire.")


@router.get("/shares")
@allows(MEMBER)
def shares(
    request: Request,
    server: Running,
    session: Reading,
    kind: Kind,
    subject: Annotated[int, Query(alias="id", ge=0, le=2**31 - 1)],
    item: Items = None,
) -> Json:
    links = [share_record(request, server, each) for each in shares_of(session, kind, subject)]
    saved = session.get(Comparison, subject) if kind == "comparison" else None
    changed = bool(saved and item and item != saved.items)
    return {"kind": kind, "id": subject, "links": links, "changed": changed}


@router.post("/shares", status_code=201)
def share(
    request: Request, server: Running, asker: Asker, new: NewShare, item: Items = None
) -> Json:
    token = actions.share(server.services, new.kind, new.id, new.images, new.days, asker.name, item)
    return {"link": address_of(request, server, f"/shared/{token}")}


def share_record(request: Request, server: Server, share: Share) -> Json:
    keys = ("id", "title", "images", "author", "created", "expires")
    link = address_of(request, server, f"/shared/{share.token}")
    return {key: getattr(share, key) for key in keys} | {"link": link}


@router.delete("/shares/{share_id}", status_code=204)
def revoke(server: Running, share_id: int) -> None:
    actions.revoke(server.services, share_id)
