"""The replies about workers and the queue."""

from typing import Annotated, NotRequired

from pydantic import Field

from stepwell.backend.schemas import Named, Reply, State


class QueuedJob(Reply):
    """A job that is running or waiting."""

    id: int
    title: str
    state: State
    done: int
    total: int
    worker: str | None
    reason: Annotated[str | None, Field(description="Why it waits.")]
    run: Annotated[int | None, Field(description="The id of the run that it trains.")]
    study: Annotated[Named | None, Field(description="The newest study that wants it.")]


class WorkerStatus(Reply):
    """A worker that is up: its job, and what it reports of its machine."""

    name: str
    job: QueuedJob | None
    device: NotRequired[str]
    device_name: NotRequired[str]
    precision: NotRequired[str]
    threads: NotRequired[int | None]
    torch: NotRequired[str]
    numpy: NotRequired[str]
    stepwell: NotRequired[str]
    slowness: NotRequired[
        Annotated[float, Field(description="The seconds that a unit of a job's cost takes.")]
    ]


class Workers(Reply):
    """The Workers page."""

    workers: list[WorkerStatus]
    queue: Annotated[list[QueuedJob], Field(description="The first jobs, in the order they run.")]
    queued: Annotated[int, Field(description="The number of all running and waiting jobs.")]
    troubles: Annotated[dict[str, str], Field(description="What is failing, such as the broker.")]
