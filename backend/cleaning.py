"""Removing stored files that nothing refers to."""

import re
import time

from stepwell.arrays.files import Files
from stepwell.backend.services import Services
from stepwell.backend.store.jobs import oldest_start, unfinished_imports
from stepwell.backend.store.removal import files_in_use

GRACE_SECONDS = 24 * 3600
"""A file is written before its row is, so a new one may be about to be referred to."""
UNIT = re.compile(r"arrays/[^/]+$|(checkpoints|uploads|scratch)/[^/]+")
"""What is kept or removed as one. Anything else in the folder is not Stepwell's."""


def clean(services: Services, dry_run: bool = False) -> tuple[int, int]:
    """The number of files, and their bytes. A bucket's copies on this machine go too."""
    count = size = 0
    for files in dict.fromkeys((services.files, services.files.on_this_machine())):
        units = {match[0] for name in files.listing() if (match := UNIT.match(name))}
        kept, before = _protected(services)
        for unit in sorted(units - kept):
            sizes = _sizes_if_older(files, unit, before)
            if sizes and not dry_run:
                files.remove(unit)
            if files is services.files:
                count, size = count + len(sizes), size + sum(sizes)
    return count, size


def _protected(services: Services) -> tuple[set[str], float]:
    """What is in use, and the moment from which any file may be a running job's."""
    with services.database.read() as session:
        specs = (job.spec for job in unfinished_imports(session))
        given = (
            name for spec in specs for name in (spec["location"], spec["options"]["train_labels"])
        )
        uploads = {match[0] for name in given if (match := UNIT.match(name or ""))}
        now = time.time()
        return files_in_use(session) | uploads, min(
            now, oldest_start(session) or now
        ) - GRACE_SECONDS


def _sizes_if_older(files: Files, unit: str, before: float) -> list[int]:
    """Asked at the last moment, since storing the same content again makes a file new."""
    found = files.listing(unit).values()
    return [each.size for each in found] if all(each.written < before for each in found) else []
