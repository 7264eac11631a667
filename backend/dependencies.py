"""What routes are handed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Query, Request
from sqlalchemy.orm import Session

from stepwell.backend.datasets.samples import Samples, SplitName
from stepwell.backend.queue.sweeper import Sweeper
from stepwell.backend.scoring.selection import Selection
from stepwell.backend.services import Services
from stepwell.errors import InputError


@dataclass(frozen=True)
class Server:
    services: Services
    sweeper: Sweeper
    local: bool
    """Whether only this machine can reach it, so that it needs no login until it has accounts."""


async def _server(request: Request) -> Server:
    server: Server = request.app.state.server
    return server


Running = Annotated[Server, Depends(_server)]


def address_of(request: Request, server: Server, path: str) -> str:
    """A link for other people."""
    return str(server.services.config.public_url or request.base_url).rstrip("/") + path


def _reading(server: Running) -> Iterator[Session]:
    with server.services.database.read() as session:
        yield session


Reading = Annotated[Session, Depends(_reading)]


def _samples(
    server: Running,
    session: Reading,
    dataset_id: int,
    scoring: int | None = None,
    split: SplitName = "train",
) -> Samples:
    return Samples.open(session, server.services.files, dataset_id, scoring, split)


async def _selection(selection: Annotated[Selection, Query()]) -> Selection:
    return selection


AnyOpened = Annotated[Samples, Depends(_samples)]


async def _images(samples: AnyOpened) -> Samples:
    if samples.questions:
        raise InputError(
            f"“{samples.dataset.name}” holds questions, and this is for labelled images."
        )
    return samples


Opened = Annotated[Samples, Depends(_images)]
Selected = Annotated[Selection, Depends(_selection)]
Offset = Annotated[int, Query(ge=0, le=10**7)]
Axis = Literal["log", "linear"] | None
Find = Annotated[str, Query(max_length=200, description="Words that narrow a long list.")]
