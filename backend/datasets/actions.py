"""Importing, renaming and deleting datasets, and uploading logits or scores for one."""

from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

from stepwell.arrays.appendable import BlobArray
from stepwell.arrays.files import close_mapped
from stepwell.arrays.importing import ImportOptions
from stepwell.arrays.uploads import read_upload
from stepwell.backend.datasets.queries import free_name
from stepwell.backend.db import deletion
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import ACTIVE, ANY, CANCELLED, FINISHED, Dataset, Job
from stepwell.backend.queue.queries import jobs_of_studies_on, unfinished_imports
from stepwell.backend.queue.scheduling import cancel_unwanted, current_priority
from stepwell.backend.services import Services
from stepwell.backend.storage.cleanup import empty_trash
from stepwell.backend.storage.locks import locked_files
from stepwell.backend.storage.uploads import discard
from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError, StorageError
from stepwell.modalities import modality_of
from stepwell.study.values import clean_name


def queue_import(
    services: Services, name: str, location: str, options: ImportOptions, roots: list[str] | None
) -> int:
    """`location` is a dataset's name, a path on the workers' machine, or an upload."""
    with services.database.exclusive_write() as session:
        name = free_name(session, name)
        if any(j.spec["name"] == name and j.state in ACTIVE for j in unfinished_imports(session)):
            raise FieldError({"name": f"“{name}” is being imported already."})
        spec = {"name": name, "location": location, "options": asdict(options), "roots": roots}
        priority = current_priority(session)
        job = Job(kind="import", key=uuid4().hex, spec=spec, queue=ANY, cost=0, priority=priority)
        session.add(job)
        session.flush()
        return job.id


def drop_import(services: Services, job_id: int) -> None:
    """Stop an import, or clear a failed one from the page."""
    with services.database.exclusive_write() as session:
        job = get(session, Job, job_id)
        if job.kind != "import":
            raise NotFoundError(f"There is no import {job_id}.")
        if job.state == FINISHED:
            raise InputError("That import has finished. Delete the dataset instead.")
        job.state = CANCELLED
    discard(services, job.spec["location"], job.spec["options"]["train_labels"])


def rename(services: Services, dataset_id: int, name: str) -> None:
    with services.database.exclusive_write() as session:
        dataset = get(session, Dataset, dataset_id)
        if name.split() != dataset.name.split():
            dataset.name = free_name(session, name)


def add_upload(services: Services, dataset_id: int, path: Path) -> str:
    """Keep a model's logits or scores with the dataset, and return the name that they go by."""
    with services.database.read() as session:
        dataset = get(session, Dataset, dataset_id)
    if not (modality := modality_of(dataset.snapshot.value)).teachers:
        raise InputError(f"“{dataset.name}” holds {modality.name}, which no teacher scores.")
    with locked_files(services) as files:
        names = BlobArray(files, dataset.extras["names"])
        stored = read_upload(path, dataset.snapshot.value, names, dataset.classes, files)
        with services.database.exclusive_write() as session:
            dataset = get(session, Dataset, dataset_id)
            uploads = dataset.extras.get("uploads", {})
            # Studies refer to an upload by name, so a name must never mean other numbers.
            stem = clean_name(path.stem[:100].replace(",", " ").lower().strip() or "upload")
            options = (stem, *(f"{stem}-{number}" for number in range(2, len(uploads) + 3)))
            name = next(name for name in options if uploads.get(name, stored) == stored)
            dataset.extras = dataset.extras | {"uploads": uploads | {name: stored}}
    return name


def delete(services: Services, dataset_id: int) -> None:
    """Its files are removed at once. Those that a running job has locked are removed after it."""
    with services.database.exclusive_write() as session:
        dataset = get(session, Dataset, dataset_id)
        jobs = jobs_of_studies_on(session, dataset_id)
        names = deletion.delete_dataset(session, dataset)
        cancel_unwanted(session, jobs)
    close_mapped()
    try:
        empty_trash(services, names)
    except StorageError as error:
        raise RefusedError(
            f"“{dataset.name}” is deleted, but the storage did not remove its files. Stepwell "
            "keeps trying, and the Workers page shows the cause.",
            503,
        ) from error
