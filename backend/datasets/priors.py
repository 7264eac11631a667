"""Giving a VQA dataset an out-of-distribution test."""

from dataclasses import replace

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.questions import IN_DISTRIBUTION, Questions
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.queries import free_name, snapshot_row
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.curriculum.answers import changed_priors
from stepwell.curriculum.injection import held_out
from stepwell.curriculum.streams import Streams
from stepwell.errors import InputError

IN_DISTRIBUTION_SHARE = 0.1


def change_priors(services: Services, dataset_id: int, name: str | None) -> Dataset:
    """A new dataset of all the old one's questions. It shares their images and features."""
    with services.database.read() as session:
        old = get(session, Dataset, dataset_id)
    if not old.snapshot.value.questions:
        raise InputError(f"“{old.name}” holds no questions.")
    with locked_files(services) as files:
        return _add(services, dataset_id, name, _split_anew(old.snapshot.value, files))


def _split_anew(snapshot: Snapshot, files: Files) -> Snapshot:
    types = files.load(snapshot.labels)
    tested = changed_priors(types, Questions(files, snapshot)["answer"])
    rest = np.flatnonzero(~tested)
    held = held_out(types[rest], IN_DISTRIBUTION_SHARE, Streams("priors", 0))
    splits = {"train": rest[~held], "test": np.flatnonzero(tested), IN_DISTRIBUTION: rest[held]}
    if not all(map(len, splits.values())):
        raise InputError("Too few answers are shared between question types to change priors.")
    return replace(
        snapshot,
        splits={split: files.save(ids) for split, ids in splits.items()},
        sizes={split: len(ids) for split, ids in splits.items()},
    )


def _add(services: Services, dataset_id: int, name: str | None, snapshot: Snapshot) -> Dataset:
    with services.database.plan() as session:
        old = get(session, Dataset, dataset_id)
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
