"""The job that imports a dataset. The dataset appears only when all of it is stored."""

from stepwell.arrays.importing import ImportOptions
from stepwell.backend.store.datasets import add_dataset
from stepwell.worker.datasets.importer import import_dataset
from stepwell.worker.jobs.assignment import Assignment


def add(work: Assignment) -> None:
    config, spec = work.services.config, work.job.spec
    imported = import_dataset(
        spec["location"],
        ImportOptions(**spec["options"]),
        work.services.files,
        limits=config.limits,
        downloads=config.folder / "downloads",
        progress=work.progress(),
    )
    with work.lease.finishing({}) as session:
        add_dataset(session, spec["name"], spec["location"], imported)
