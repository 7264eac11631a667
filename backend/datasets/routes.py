"""Adding, opening and deleting datasets."""

from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Body, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from stepwell.arrays.importing import ImportOptions, QuestionTypes, stem_of
from stepwell.backend.datasets import actions
from stepwell.backend.datasets import actions as dataset_actions
from stepwell.backend.datasets.dependencies import LabelledSamplesDep, SamplesDep
from stepwell.backend.datasets.duplicates import duplicates_view
from stepwell.backend.datasets.questions import question_view, questions_view
from stepwell.backend.datasets.thumbnails import picture
from stepwell.backend.datasets.views import dataset_view, datasets_view
from stepwell.backend.db.tables import Json, Study
from stepwell.backend.dependencies import AppStateDep, CurrentUser, Number, Offset, SessionDep
from stepwell.backend.permissions import allows_author
from stepwell.backend.storage import uploads
from stepwell.backend.studies.listing import studies_view
from stepwell.errors import FieldError

router = APIRouter(tags=["datasets"])


class NewDataset(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = ""
    location: str = Field("", description="A known name, a path on the server, or an upload.")
    limit_train: PositiveInt | None = None
    limit_test: PositiveInt | None = None
    size: PositiveInt | None = None
    train_labels: str | None = Field(None, description="A path on the server, or an upload.")
    file_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    question_types: QuestionTypes | None = None
    text_column: str | None = None


@router.post("/uploads", status_code=201)
async def upload(
    app_state: AppStateDep,
    request: Request,
    filename: str,
    content_length: Annotated[int, Header()] = 0,
) -> Json:
    """Send a file as the request's body. The reply names it for a later request."""
    name = await uploads.receive(app_state.services, filename, content_length, request.stream())
    return {"upload": name}


@router.get("/datasets")
def datasets(app_state: AppStateDep, session: SessionDep) -> Json:
    return datasets_view(session, app_state.services.files)


@router.post("/datasets", status_code=202)
def add_dataset(app_state: AppStateDep, current_user: CurrentUser, new: NewDataset) -> Json:
    """Queue an import. It is listed under `imports` of /api/datasets until it has finished."""
    location = new.location.strip().strip('"')
    if not location:
        raise FieldError({"location": "Choose what to import."})
    name = new.name.strip() or stem_of(location)
    options = ImportOptions(**{f.name: getattr(new, f.name) for f in fields(ImportOptions)})
    roots = app_state.services.config.roots(current_user.id is None)
    return {"import": actions.queue_import(app_state.services, name, location, options, roots)}


@router.delete("/imports/{job_id}", status_code=204)
def drop_import(app_state: AppStateDep, job_id: int) -> None:
    actions.drop_import(app_state.services, job_id)


@router.get("/datasets/{dataset_id}")
def dataset(session: SessionDep, samples: SamplesDep) -> Json:
    studies = studies_view(session, dataset_id=samples.dataset.id)["studies"]
    return dataset_view(session, samples, studies)


@router.patch("/datasets/{dataset_id}", status_code=204)
def rename_dataset(
    app_state: AppStateDep, dataset_id: int, name: Annotated[str, Body(embed=True)]
) -> None:
    actions.rename(app_state.services, dataset_id, name)


@router.delete("/datasets/{dataset_id}", status_code=204)
@allows_author(
    Study.dataset_id, "dataset_id", "delete a study, and this dataset has other people's"
)
def delete_dataset(app_state: AppStateDep, dataset_id: int) -> None:
    """With all that `deleted_with_it` counts."""
    actions.delete(app_state.services, dataset_id)


@router.get("/datasets/{dataset_id}/duplicates")
def duplicates(session: SessionDep, samples: LabelledSamplesDep, page: Offset = 0) -> Json:
    return duplicates_view(session, samples, page)


@router.get("/datasets/{dataset_id}/questions")
def questions(
    session: SessionDep,
    samples: SamplesDep,
    part: Annotated[str, Query(description="The split.")] = "train",
    label: Number = None,
    answer: str = "",
    words: str = "",
    page: Offset = 0,
) -> Json:
    return questions_view(session, samples.of_split(part), label, answer, words, page)


@router.get("/datasets/{dataset_id}/questions/{part}/{index}")
def question(session: SessionDep, samples: SamplesDep, part: str, index: int) -> Json:
    return question_view(session, samples.of_split(part), index)


@router.get("/datasets/{dataset_id}/questions/{part}/{index}/image")
def question_image(samples: SamplesDep, part: str, index: int) -> Response:
    samples = samples.of_split(part)
    content, media_type = picture(samples, samples.checked(index))
    return Response(content, media_type=media_type)


@router.post("/datasets/{dataset_id}/changed-priors", status_code=201)
def change_priors(
    app_state: AppStateDep, dataset_id: int, name: Annotated[str | None, Body(embed=True)] = None
) -> Json:
    """A new dataset in which each question type has other answers in the test set."""
    return {"id": dataset_actions.change_priors(app_state.services, dataset_id, name).id}
