"""The split of a dataset that a route's address names."""

from typing import Annotated

from fastapi import Depends

from stepwell.backend.datasets.samples import Samples, SplitName
from stepwell.backend.dependencies import AppStateDep, SessionDep
from stepwell.errors import InputError


def _samples(
    app_state: AppStateDep,
    session: SessionDep,
    dataset_id: int,
    scoring: int | None = None,
    split: SplitName = "train",
) -> Samples:
    return Samples.open(session, app_state.services.files, dataset_id, scoring, split)


SamplesDep = Annotated[Samples, Depends(_samples)]


async def _images(samples: SamplesDep) -> Samples:
    if samples.questions:
        raise InputError(
            f"“{samples.dataset.name}” holds questions, and this is for labelled images."
        )
    return samples


LabelledSamplesDep = Annotated[Samples, Depends(_images)]
