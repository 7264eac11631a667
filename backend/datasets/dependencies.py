"""The split of a dataset that a route's address names."""

from typing import Annotated

from fastapi import Depends

from stepwell.backend.datasets.samples import Samples, SplitName
from stepwell.backend.dependencies import FilesDep, SessionDep
from stepwell.errors import InputError


def _samples(
    files: FilesDep,
    session: SessionDep,
    dataset_id: int,
    scoring: int | None = None,
    split: SplitName = "train",
) -> Samples:
    return Samples.open(session, files, dataset_id, scoring, split)


SamplesDep = Annotated[Samples, Depends(_samples)]


async def _labelled_samples(samples: SamplesDep) -> Samples:
    if not samples.modality.classifies:
        name, holds = samples.dataset.name, samples.modality.name
        raise InputError(f"“{name}” holds {holds}, and this is for labelled images.")
    return samples


LabelledSamplesDep = Annotated[Samples, Depends(_labelled_samples)]
