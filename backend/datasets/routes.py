"""Adding, scoring and deleting datasets."""

from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Body, Header, Request
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from stepwell.arrays.importing import ImportOptions, QuestionTypes, stem_of
from stepwell.backend.access import Asker
from stepwell.backend.datasets import actions
from stepwell.backend.datasets.views import dataset_view, datasets_view
from stepwell.backend.db.tables import Json, Study
from stepwell.backend.dependencies import AnyOpened, Reading, Running
from stepwell.backend.permissions import allows_author
from stepwell.backend.scoring import actions as scoring_actions
from stepwell.backend.storage import uploads
from stepwell.errors import FieldError, InputError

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


class NewScoring(BaseModel):
    model_config = ConfigDict(extra="forbid")

    teacher: Json = Field({}, description="As [teacher] in a study file.")
    curriculum: Json = Field({}, description="As [curriculum] in a study file.")
    file: str | None = Field(None, description="An upload of logits or scores: the teacher.")


@router.post("/uploads", status_code=201)
async def upload(
    server: Running, request: Request, filename: str, content_length: Annotated[int, Header()] = 0
) -> Json:
    """Send a file as the request's body. The reply names it for a later request."""
    name = await uploads.receive(server.services, filename, content_length, request.stream())
    return {"upload": name}


@router.get("/datasets")
def datasets(server: Running, session: Reading) -> Json:
    return datasets_view(session, server.services.files)


@router.post("/datasets", status_code=202)
def add_dataset(server: Running, asker: Asker, new: NewDataset) -> Json:
    """Queue an import. It is listed under `imports` of /api/datasets until it has finished."""
    location = new.location.strip().strip('"')
    if not location:
        raise FieldError({"location": "Choose what to import."})
    name = new.name.strip() or stem_of(location)
    options = ImportOptions(**{f.name: getattr(new, f.name) for f in fields(ImportOptions)})
    roots = server.services.config.roots(asker.id is None)
    return {"import": actions.queue_import(server.services, name, location, options, roots)}


@router.delete("/imports/{job_id}", status_code=204)
def drop_import(server: Running, job_id: int) -> None:
    actions.drop_import(server.services, job_id)


@router.get("/datasets/{dataset_id}")
def dataset(session: Reading, samples: AnyOpened) -> Json:
    return dataset_view(session, samples)


@router.patch("/datasets/{dataset_id}", status_code=204)
def rename_dataset(
    server: Running, dataset_id: int, name: Annotated[str, Body(embed=True)]
) -> None:
    actions.rename(server.services, dataset_id, name)


@router.delete("/datasets/{dataset_id}", status_code=204)
@allows_author(
    Study.dataset_id, "dataset_id", "delete a study, and this dataset has other people's"
)
def delete_dataset(server: Running, dataset_id: int) -> None:
    """With all that `deleted_with_it` counts."""
    actions.delete(server.services, dataset_id)


@router.post("/datasets/{dataset_id}/scorings", status_code=201)
def score_dataset(server: Running, dataset_id: int, new: NewScoring) -> Json:
    services, teacher = server.services, new.teacher
    if new.file:
        try:
            name = actions.add_upload(services, dataset_id, uploads.upload_path(services, new.file))
        except InputError as error:
            raise FieldError({"file": uploads.by_file_name(str(error), new.file)}) from error
        finally:
            uploads.discard(services, new.file)
        teacher = teacher | {"kind": "uploaded", "upload": name}
    return {"scoring": scoring_actions.score(services, dataset_id, teacher, new.curriculum)}


@router.post("/datasets/{dataset_id}/scorings/{scoring_id}/retry", status_code=204)
def retry_scoring(server: Running, dataset_id: int, scoring_id: int) -> None:
    scoring_actions.retry(server.services, dataset_id, scoring_id)


@router.post("/datasets/{dataset_id}/scorings/{scoring_id}/cancel", status_code=204)
def cancel_scoring(server: Running, dataset_id: int, scoring_id: int) -> None:
    scoring_actions.cancel(server.services, dataset_id, scoring_id)
