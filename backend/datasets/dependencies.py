"""The split of a dataset that a route's address names."""

from typing import Annotated

from fastapi import Depends

from stepwell.backend.datasets.samples import Samples, SplitName
from stepwell.backend.dependencies import Reading, Running
from stepwell.errors import InputError


def _samples(
    server: Running,
    session: Reading,
    dataset_id: int,
    scoring: int | None = None,
    split: SplitName = "train",
) -> Samples:
    return Samples.open(session, server.services.files, dataset_id, scoring, split)


AnyOpened = Annotated[Samples, Depends(_samples)]


async def _images(samples: AnyOpened) -> Samples:
    if samples.questions:
        raise InputError(
            f"“{samples.dataset.name}” holds questions, and this is for labelled images."
        )
    return samples


Opened = Annotated[Samples, Depends(_images)]
