"""Making, listing and revoking share links."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend import sharing
from stepwell.backend.access import Asker, allows
from stepwell.backend.api.context import Reading, Running, address_of
from stepwell.backend.store.shares import shares_of
from stepwell.backend.store.tables import Json
from stepwell.backend.store.team_tables import MEMBER

router = APIRouter(tags=["shares"])
Kind = Literal["study", "comparison"]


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
) -> Json:
    links = [
        {key: getattr(each, key) for key in ("id", "images", "author", "created", "expires")}
        | {"link": address_of(request, server, f"/shared/{each.token}")}
        for each in shares_of(session, kind, subject)
    ]
    return {"kind": kind, "id": subject, "links": links}


@router.post("/shares", status_code=201)
def share(request: Request, server: Running, asker: Asker, new: NewShare) -> Json:
    token = sharing.share(server.services, new.kind, new.id, new.images, new.days, asker.name)
    return {"link": address_of(request, server, f"/shared/{token}")}


@router.delete("/shares/{share_id}", status_code=204)
def revoke(server: Running, share_id: int) -> None:
    sharing.revoke(server.services, share_id)
