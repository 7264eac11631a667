"""A study's exports, presets as files, and share links."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.db.tables import MEMBER, Comparison, Json
from stepwell.backend.dependencies import AppStateDep, CurrentUser, SessionDep, address_of
from stepwell.backend.exports import actions
from stepwell.backend.exports.queries import shares_of
from stepwell.backend.exports.views import EXPORT_FILES, export_file, record_view, share_record
from stepwell.backend.permissions import allows
from stepwell.backend.responses import text_download
from stepwell.study.writing import preset_file

router = APIRouter(tags=["exports"])


@router.get("/studies/{study_id}/export")
def record(session: SessionDep, study_id: int) -> Json:
    return record_view(session, study_id) | {"files": EXPORT_FILES}


@router.get("/studies/{study_id}/export/{name}")
def export(app_state: AppStateDep, session: SessionDep, study_id: int, name: str) -> Response:
    """One of the `files` that the route above lists."""
    text, (what, _, kind) = (
        export_file(session, app_state.services.files, study_id, name),
        name.partition("."),
    )
    return text_download(text, f"study-{study_id}" + f"-{what}" * (what != "study"), kind)


@router.get("/presets/{name}.toml")
def preset(name: str, dataset: str, scale: Literal["laptop", "paper"] = "laptop") -> Response:
    return text_download(preset_file(name, scale, dataset), name, "toml")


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
    app_state: AppStateDep,
    session: SessionDep,
    kind: Kind,
    subject: Annotated[int, Query(alias="id", ge=0, le=2**31 - 1)],
    item: Items = None,
) -> Json:
    links = [share_record(request, app_state, each) for each in shares_of(session, kind, subject)]
    saved = session.get(Comparison, subject) if kind == "comparison" else None
    changed = bool(saved and item and item != saved.items)
    return {"kind": kind, "id": subject, "links": links, "changed": changed}


@router.post("/shares", status_code=201)
def share(
    request: Request,
    app_state: AppStateDep,
    current_user: CurrentUser,
    new: NewShare,
    item: Items = None,
) -> Json:
    token = actions.share(
        app_state.services, new.kind, new.id, new.images, new.days, current_user.name, item
    )
    return {"link": address_of(request, app_state, f"/shared/{token}")}


@router.delete("/shares/{share_id}", status_code=204)
def revoke(app_state: AppStateDep, share_id: int) -> None:
    actions.revoke(app_state.services, share_id)
