"""Comparing arms and runs across studies."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.comparisons import actions
from stepwell.backend.comparisons.differences import differences_view
from stepwell.backend.comparisons.views import (
    choices_view,
    comment_records,
    compare_view,
    saved_record,
)
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Comment, Comparison, Json
from stepwell.backend.dependencies import AppStateDep, CurrentUser, Offset, SessionDep
from stepwell.backend.permissions import allows_author
from stepwell.backend.responses import text_download
from stepwell.backend.runs.run_groups import Side
from stepwell.frontend.reports import report_file
from stepwell.frontend.tables import TextFormat, comparison_table, written

router = APIRouter(tags=["comparisons"])
ITEM = "An arm as `<study>:<cell>:<arm>`, or a run as `run:<id>`."
Item = Annotated[str, Query(description=ITEM)]


class Wording(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = ""
    notes: str = Field("", max_length=20_000)
    revision: int | None = Field(None, description="As last read. An older one gets a 409.")


@router.get("/compare")
def compare(
    app_state: AppStateDep,
    session: SessionDep,
    item: Annotated[
        list[str] | None, Query(description=f"{ITEM} The first is the control.")
    ] = None,
    saved: Annotated[int | None, Query(description="A saved comparison, for its items.")] = None,
) -> Json:
    row = None if saved is None else get(session, Comparison, saved)
    found = saved_record(row) | {"revision": row.revision} if row else None
    items = item or (row.items if row else [])
    own = {"saved": found, "comments": comment_records(session, saved) if saved else []}
    return compare_view(session, app_state.services.files, items) | own


Compared = Annotated[Json, Depends(compare)]


@router.get("/compare/report.html")
def report(view: Compared) -> Response:
    """One file that opens offline."""
    title = view["saved"]["title"] if view["saved"] else "Comparison"
    return text_download(report_file("comparison", {"title": title, "view": view}), title, "html")


@router.get("/compare/{table}.{kind}")
def table(view: Compared, table: str, kind: TextFormat) -> Response:
    return text_download(written(comparison_table(view, table), kind), f"comparison-{table}", kind)


@router.get("/comparisons")
def choices(session: SessionDep) -> Json:
    return choices_view(session)


@router.post("/comparisons", status_code=201)
@allows_author(Comparison.id, "saved", "change a comparison")
def save_comparison(
    app_state: AppStateDep, current_user: CurrentUser, view: Compared, wording: Wording
) -> Json:
    """With `saved`, that comparison is changed."""
    saved = view["saved"]["id"] if view["saved"] else None
    own = wording.title, wording.notes, wording.revision
    return {"id": actions.save(app_state.services, current_user, saved, view["items"], *own)}


@router.delete("/comparisons/{comparison_id}", status_code=204)
@allows_author(Comparison.id, "comparison_id", "delete a comparison")
def delete_comparison(app_state: AppStateDep, comparison_id: int) -> None:
    actions.delete(app_state.services, comparison_id)


@router.post("/comparisons/{comparison_id}/comments", status_code=201)
def comment(
    app_state: AppStateDep,
    current_user: CurrentUser,
    comparison_id: int,
    text: Annotated[str, Body(embed=True, max_length=20_000)] = "",
) -> Json:
    return {"id": actions.comment(app_state.services, current_user, comparison_id, text)}


@router.delete("/comments/{comment_id}", status_code=204)
@allows_author(Comment.id, "comment_id", "delete a comment")
def delete_comment(app_state: AppStateDep, comment_id: int) -> None:
    actions.delete_comment(app_state.services, comment_id)


@router.get("/differences")
def differences(
    app_state: AppStateDep,
    session: SessionDep,
    a: Item,
    b: Item,
    level: Annotated[int | None, Query(ge=1, le=127)] = None,
    label: Annotated[int | None, Query(ge=0, le=10**7)] = None,
    epoch: Annotated[int | None, Query(ge=1, description="By default, the last.")] = None,
    page: Offset = 0,
) -> Json:
    """The test samples that one side gets right more often than the other."""
    sides = Side.open(session, a), Side.open(session, b)
    return differences_view(session, app_state.services.files, *sides, level, label, epoch, page)
