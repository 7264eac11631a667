"""Questions, and the tasks of a study."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import FiniteFloat

from stepwell.backend.datasets import priors
from stepwell.backend.datasets.questions import question_view, questions_view
from stepwell.backend.datasets.thumbnails import picture
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import AnyOpened, Offset, Reading, Running
from stepwell.backend.studies.task_samples import predictions_view
from stepwell.backend.studies.tasks import tasks_view
from stepwell.study.task_settings import Tasks

router = APIRouter(tags=["tasks"])
Number = Annotated[int | None, Query(ge=0, le=2**31 - 1)]


@router.get("/datasets/{dataset_id}/questions")
def questions(
    session: Reading,
    samples: AnyOpened,
    part: Annotated[str, Query(description="The split.")] = "train",
    label: Number = None,
    answer: str = "",
    words: str = "",
    page: Offset = 0,
) -> Json:
    return questions_view(session, samples.of_split(part), label, answer, words, page)


@router.get("/datasets/{dataset_id}/questions/{part}/{index}")
def question(session: Reading, samples: AnyOpened, part: str, index: int) -> Json:
    return question_view(session, samples.of_split(part), index)


@router.get("/datasets/{dataset_id}/questions/{part}/{index}/image")
def question_image(samples: AnyOpened, part: str, index: int) -> Response:
    samples = samples.of_split(part)
    content, media_type = picture(samples, samples.checked(index))
    return Response(content, media_type=media_type)


@router.post("/datasets/{dataset_id}/changed-priors", status_code=201)
def change_priors(
    server: Running, dataset_id: int, name: Annotated[str | None, Body(embed=True)] = None
) -> Json:
    """A new dataset in which each question type has other answers in the test set."""
    return {"id": priors.change_priors(server.services, dataset_id, name).id}


@router.get("/studies/{study_id}/tasks")
def tasks(
    server: Running,
    session: Reading,
    study_id: int,
    cell: Offset = 0,
    arm: str | None = None,
    seed: Number = None,
    task: Number = None,
) -> Json:
    return tasks_view(session, server.services.files, study_id, cell, arm, seed, task)


@router.get("/runs/{run_id}/samples")
def predictions(
    server: Running,
    session: Reading,
    run_id: int,
    task: Offset = 0,
    min_task_size: Offset = Tasks.min_task_size,
    epoch: Number = None,
    low: FiniteFloat | None = None,
    high: FiniteFloat | None = None,
    page: Offset = 0,
) -> Json:
    """A task's test samples, or with `epoch` its training samples and their losses."""
    chosen = (task, min_task_size, epoch, low, high, page)
    return predictions_view(session, server.services.files, run_id, *chosen)
