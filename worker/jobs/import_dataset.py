"""The job that imports a dataset. The dataset appears only when all of it is stored."""

from dataclasses import replace
from pathlib import Path

from stepwell.arrays.importing import ImportOptions
from stepwell.backend.datasets.queries import add_dataset
from stepwell.backend.db.errors import DISK_FULL, is_disk_full
from stepwell.backend.storage.uploads import by_file_name, discard, is_upload, upload_path
from stepwell.errors import InputError
from stepwell.worker.importers.importer import import_dataset
from stepwell.worker.jobs.context import JobContext


def add(context: JobContext) -> None:
    spec = context.job.spec
    sources = [spec["location"], spec["options"]["train_labels"]]
    try:
        uploads = {name: upload_path(context.services, name) for name in sources if is_upload(name)}
        _import(context, uploads)
    except InputError as error:
        context.lease.fail(DISK_FULL if is_disk_full(error) else by_file_name(str(error), *sources))
    finally:
        discard(context.services, *sources)


def _import(context: JobContext, uploads: dict[str, Path]) -> None:
    config, spec = context.services.config, context.job.spec
    location, options = spec["location"], ImportOptions(**spec["options"])
    if options.train_labels in uploads:
        options = replace(options, train_labels=str(uploads[options.train_labels]))
    roots = spec["roots"]
    imported = import_dataset(
        str(uploads.get(location, location)),
        options,
        context.services.files,
        limits=config.limits,
        downloads=config.folder / "downloads",
        progress=context.progress(),
        roots=None if roots is None else [*map(Path, roots), *(p.parent for p in uploads.values())],
    )
    source = f"the upload {uploads[location].name}" if location in uploads else location
    with context.lease.fenced() as session:
        dataset = add_dataset(session, spec["name"], source, imported)
        context.lease.finish_within(session, {"dataset": dataset.id})
