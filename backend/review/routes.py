"""Reviewing labels."""

from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Body, Cookie, Depends, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.datasets.dependencies import LabelledSamplesDep
from stepwell.backend.datasets.sample_tables import decision_table
from stepwell.backend.datasets.samples import SplitName
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import AppStateDep, CurrentUser, Offset, SessionDep
from stepwell.backend.permissions import Person
from stepwell.backend.responses import TableFormat, table_download
from stepwell.backend.review import actions
from stepwell.backend.review.queries import changes_of, in_force
from stepwell.backend.review.views import changes_view, review_view, samples_to_review
from stepwell.backend.studies import actions as study_actions
from stepwell.errors import InputError
from stepwell.study.values import LONGEST_NAME, clean_name

router = APIRouter(prefix="/datasets/{dataset_id}", tags=["review"])


class NewDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    split: SplitName = "train"
    index: int
    action: Literal["keep", "relabel", "exclude"]
    label: int | None = Field(None, description="For `relabel`: the class's number.")
    who: str = Field("", description="Only for a server with no accounts.")


async def _reviewer(
    current_user: CurrentUser, stepwell_reviewer: Annotated[str, Cookie()] = ""
) -> Person:
    return _named(
        current_user, " ".join(filter(str.isprintable, unquote(stepwell_reviewer).split()))
    )


def _named(person: Person, name: str) -> Person:
    """Only where there is no login does a reviewer choose a name."""
    chosen = person.id is None and name.strip()
    return replace(person, name=clean_name(name[:LONGEST_NAME])) if chosen else person


Reviewer = Annotated[Person, Depends(_reviewer)]


@router.get("/review")
def review(
    app_state: AppStateDep,
    session: SessionDep,
    reviewer: Reviewer,
    dataset_id: int,
    scoring: int | None = None,
    split: SplitName = "train",
    skip: Offset = 0,
    at: Annotated[int | None, Query(description="The index of the sample to start from.")] = None,
) -> Json:
    samples = samples_to_review(session, app_state.services.files, dataset_id, scoring, split)
    if samples.questions:
        raise InputError("Questions have no labels to review.")
    return review_view(session, samples, reviewer, at, skip)


@router.post("/decisions", status_code=201)
def decide(app_state: AppStateDep, reviewer: Reviewer, dataset_id: int, new: NewDecision) -> Json:
    decided = (new.split, new.index, new.action, new.label, _named(reviewer, new.who))
    return {"id": actions.decide(app_state.services, dataset_id, *decided)}


@router.delete("/decisions/{decision_id}", status_code=204)
def undo(app_state: AppStateDep, dataset_id: int, decision_id: int) -> None:
    actions.undo(app_state.services, dataset_id, decision_id)


@router.get("/decisions.{kind}")
def export_decisions(
    session: SessionDep, samples: LabelledSamplesDep, kind: TableFormat
) -> Response:
    table = decision_table(
        replace(samples, scoring=None), list(in_force(session, samples.dataset.id).values())
    )
    return table_download([table], f"{samples.dataset.name}-decisions", kind)


@router.get("/changes")
def changes(session: SessionDep, samples: LabelledSamplesDep, page: Offset = 0) -> Json:
    """What a version relabelled or excluded."""
    return changes_view(session, samples, page)


@router.get("/changes.{kind}")
def export_changes(session: SessionDep, samples: LabelledSamplesDep, kind: TableFormat) -> Response:
    table = decision_table(replace(samples, scoring=None), changes_of(session, samples.dataset))
    return table_download([table], f"{samples.dataset.name}-changes", kind)


@router.post("/versions", status_code=201)
def make_version(
    app_state: AppStateDep, dataset_id: int, name: Annotated[str | None, Body(embed=True)] = None
) -> Json:
    return {"id": actions.make_version(app_state.services, dataset_id, name)}


@router.post("/old-against-new", status_code=201)
def old_against_new(app_state: AppStateDep, current_user: CurrentUser, dataset_id: int) -> Json:
    """Launch a study of this version's labels against those before its review."""
    return {"id": study_actions.old_against_new(app_state.services, dataset_id, current_user)}
