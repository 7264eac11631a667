"""Giving a VQA dataset an out-of-distribution test."""

from dataclasses import replace

import numpy as np

from stepwell.arrays.questions import IN_DISTRIBUTION, Questions
from stepwell.backend.services import Services
from stepwell.backend.store.datasets import free_name, snapshot_row
from stepwell.backend.store.lookup import get
from stepwell.backend.store.tables import Dataset
from stepwell.curriculum.answers import changed_priors
from stepwell.curriculum.injection import held_out
from stepwell.curriculum.streams import Streams
from stepwell.errors import InputError

IN_DISTRIBUTION_SHARE = 0.1


def change_priors(services: Services, dataset_id: int, name: str | None) -> Dataset:
    """A new dataset of all the old one's questions. It shares their images and features."""
    files = services.files
    with services.database.plan() as session:
        old = get(session, Dataset, dataset_id)
        snapshot = old.snapshot.value
        if not snapshot.questions:
            raise InputError(f"“{old.name}” holds no questions.")
        types = files.load(snapshot.labels)
        tested = changed_priors(types, Questions(files, snapshot)["answer"])
        rest = np.flatnonzero(~tested)
        held = held_out(types[rest], IN_DISTRIBUTION_SHARE, Streams("priors", 0))
        splits = {"train": rest[~held], "test": np.flatnonzero(tested), IN_DISTRIBUTION: rest[held]}
        if not all(map(len, splits.values())):
            raise InputError("Too few answers are shared between question types to change priors.")
        snapshot = replace(
            snapshot,
            splits={split: files.save(ids) for split, ids in splits.items()},
            sizes={split: len(ids) for split, ids in splits.items()},
        )
        new = Dataset(
            name=free_name(session, name or f"{old.name[:190]}-cp"),
            snapshot=snapshot_row(session, snapshot),
            parent_id=old.id,
            classes=old.classes,
            source=f"{old.name}, with changed priors",
            extras=old.extras,
            report={"skipped": [], "warnings": []},
        )
        session.add(new)
    return new
