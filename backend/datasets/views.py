"""The list of datasets, and one dataset."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files, MissingFileError
from stepwell.arrays.importing import NAMED
from stepwell.backend.datasets.queries import all_datasets, versions_of
from stepwell.backend.datasets.questions import types_view
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db import deletion
from stepwell.backend.db.broken_rows import intact
from stepwell.backend.db.tables import ACTIVE, Dataset, Json
from stepwell.backend.queue.progress import no_worker_for
from stepwell.backend.queue.queries import live_workers, unfinished_imports
from stepwell.backend.review.queries import in_force
from stepwell.backend.storage.queries import names_in
from stepwell.backend.studies.queries import count_studies
from stepwell.errors import StorageError

BROKEN = (
    "Some of its stored files are missing or damaged. Restore a backup that has them, or delete "
    "it and import it again."
)


def dataset_summary(dataset: Dataset) -> Json:
    snapshot = dataset.snapshot.value
    return {
        "id": dataset.id,
        "name": dataset.name,
        "kind": snapshot.kind,
        "classes": dataset.classes,
        **snapshot.sizes,
        "shape": snapshot.shape,
        "source": dataset.source,
        "created": dataset.created,
        **dataset.report,
    }


def datasets_view(session: Session, files: Files) -> Json:
    workers = live_workers(session)
    return {
        "datasets": intact(all_datasets(session), partial(_listed, files), _as_broken),
        "imports": [
            {key: getattr(job, key) for key in ("id", "state", "done", "total", "error")}
            | {"name": job.spec["name"]}
            | {"blocked": no_worker_for(job.queue, workers) if job.state in ACTIVE else None}
            for job in unfinished_imports(session)
        ],
        "named": NAMED,
    }


def _listed(files: Files, dataset: Dataset) -> Json:
    """Nothing is fetched from a bucket: the glimpse shows once the pixels are on this machine."""
    # A bucket that is away says nothing about the dataset.
    with suppress(StorageError):
        for name in names_in([dataset.snapshot.content, dataset.extras["names"]]):
            files.check(name)
    glimpse: list[str] = []
    with suppress(MissingFileError):
        glimpse = _glimpse(dataset, files.on_this_machine())
    own = {"skipped": len(dataset.report["skipped"]), "glimpse": glimpse, "broken": None}
    return dataset_summary(dataset) | own


def _as_broken(dataset: Dataset) -> Json:
    return {"id": dataset.id, "name": dataset.name, "broken": BROKEN}


def dataset_view(session: Session, samples: Samples, studies: list[Json]) -> Json:
    samples = replace(samples, scoring=None) if samples.snapshot.derived else samples
    dataset = samples.dataset
    parent = session.get(Dataset, dataset.parent_id) if dataset.parent_id else None
    snapshots, versions = deletion.own_snapshots(session, dataset), versions_of(session, dataset.id)
    return samples.heading(session) | {
        "summary": dataset_summary(dataset),
        "counts": {
            split: np.bincount(
                samples.of_split(split).data.labels, minlength=len(dataset.classes)
            ).tolist()
            for split in ("train", "test")
        },
        "types": types_view(samples) if samples.questions else None,
        "glimpse": _glimpse(dataset, samples.files, 16),
        "reviewed": dataset.before_id is not None,
        "parent": {"id": parent.id, "name": parent.name} if parent else None,
        "versions": [{"id": version.id, "name": version.name} for version in versions],
        "studies": studies,
        "deleted_with_it": {
            "studies": count_studies(session, dataset.id),
            "runs": deletion.count_jobs(session, snapshots, "run"),
            "scorings": deletion.count_jobs(session, snapshots, "scoring"),
            "decisions": len(in_force(session, dataset.id)),
        },
    }


def _glimpse(dataset: Dataset, files: Files, count: int = 5) -> list[str]:
    train = Samples(files, dataset, "train", None)
    size = len(train.data.ids)
    found = cards(train, range(0, size, max(1, size // count))[:count])
    return [card["thumbnail"] for card in found if card["thumbnail"]]
