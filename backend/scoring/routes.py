"""Scoring a dataset, and looking at its samples and scores."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from stepwell.backend.datasets import actions
from stepwell.backend.datasets.dependencies import LabelledSamplesDep
from stepwell.backend.datasets.sample_tables import sample_tables
from stepwell.backend.datasets.samples import SplitName
from stepwell.backend.datasets.thumbnails import picture
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import AppStateDep, Find, Offset, SessionDep
from stepwell.backend.responses import TableFormat, table_download
from stepwell.backend.scoring import actions as scoring_actions
from stepwell.backend.scoring.browse import batch_view, extremes_view, grid_view
from stepwell.backend.scoring.compare_scores import agreement_view
from stepwell.backend.scoring.dependencies import Axis, SelectionDep
from stepwell.backend.scoring.difficulty import difficulty_view
from stepwell.backend.scoring.sample import sample_view
from stepwell.backend.scoring.selection import selected
from stepwell.backend.storage import uploads
from stepwell.errors import FieldError, InputError

router = APIRouter(prefix="/datasets/{dataset_id}", tags=["scoring"])


@router.get("/difficulty")
def difficulty(
    session: SessionDep,
    samples: LabelledSamplesDep,
    axis: Axis = None,
    page: Offset = 0,
    find: Find = "",
) -> Json:
    return difficulty_view(session, samples, axis, page, find)


@router.get("/browse")
def easiest_and_hardest(
    session: SessionDep, samples: LabelledSamplesDep, page: Offset = 0, find: Find = ""
) -> Json:
    return extremes_view(session, samples, page, find)


@router.get("/grid")
def grid(
    session: SessionDep, samples: LabelledSamplesDep, selection: SelectionDep, axis: Axis = None
) -> Json:
    return grid_view(session, samples, selection, axis)


@router.get("/samples")
def batch_of_samples(
    samples: LabelledSamplesDep,
    selection: SelectionDep,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Json:
    return batch_view(samples, selection, offset, limit)


@router.get("/samples.{kind}")
def export_samples(
    samples: LabelledSamplesDep, selection: SelectionDep, kind: TableFormat
) -> Response:
    tables = sample_tables(samples, selected(samples, selection))
    return table_download(tables, f"{samples.dataset.name}-{samples.split}", kind)


@router.get("/samples/{part}/{index}")
def sample(
    session: SessionDep,
    samples: LabelledSamplesDep,
    selection: SelectionDep,
    part: SplitName,
    index: int,
) -> Json:
    """The selection decides which samples are `previous` and `next`."""
    return sample_view(session, samples.of_split(part), index, selection)


@router.get("/samples/{part}/{index}/image")
def image(samples: LabelledSamplesDep, part: SplitName, index: int, sharp: bool = True) -> Response:
    """With `sharp=false`, the pixels as trained on."""
    samples = samples.of_split(part)
    content, media_type = picture(samples, samples.checked(index), sharp)
    return Response(content, media_type=media_type)


@router.get("/scores")
def agreement(
    session: SessionDep, samples: LabelledSamplesDep, a: str | None = None, b: str | None = None
) -> Json:
    """Compare two scores, each written `<scoring id>:<score>`."""
    return agreement_view(session, samples, a, b)


class NewScoring(BaseModel):
    model_config = ConfigDict(extra="forbid")

    teacher: Json = Field({}, description="As [teacher] in a study file.")
    curriculum: Json = Field({}, description="As [curriculum] in a study file.")
    file: str | None = Field(None, description="An upload of logits or scores: the teacher.")


@router.post("/scorings", status_code=201)
def score_dataset(app_state: AppStateDep, dataset_id: int, new: NewScoring) -> Json:
    services, teacher = app_state.services, new.teacher
    if new.file:
        try:
            name = actions.add_upload(services, dataset_id, uploads.upload_path(services, new.file))
        except InputError as error:
            raise FieldError({"file": uploads.by_file_name(str(error), new.file)}) from error
        finally:
            uploads.discard(services, new.file)
        teacher = teacher | {"kind": "uploaded", "upload": name}
    return {"scoring": scoring_actions.score(services, dataset_id, teacher, new.curriculum)}


@router.post("/scorings/{scoring_id}/retry", status_code=204)
def retry_scoring(app_state: AppStateDep, dataset_id: int, scoring_id: int) -> None:
    scoring_actions.retry(app_state.services, dataset_id, scoring_id)


@router.post("/scorings/{scoring_id}/cancel", status_code=204)
def cancel_scoring(app_state: AppStateDep, dataset_id: int, scoring_id: int) -> None:
    scoring_actions.cancel(app_state.services, dataset_id, scoring_id)
