"""A backup is a zip of an SQLite copy of the database and of every file that it refers to."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stepwell.backend.services import Services
from stepwell.backend.store.database import Database
from stepwell.backend.store.merging import Merger
from stepwell.backend.store.removal import files_in_use
from stepwell.errors import InputError

DATABASE = "stepwell.db"
Progress = Callable[[float], None]


def back_up(services: Services, target: Path, progress: Progress) -> None:
    partial = target.with_name(f"{target.name}.partial")
    try:
        with services.files.scratch() as folder:
            with _database_at(folder / DATABASE) as copy, copy.write() as into:
                with services.database.read() as source:
                    Merger(source, into).merge()
                names = sorted(files_in_use(into))
            # It holds the hashes of passwords.
            partial.touch(0o600)
            with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
                archive.write(folder / DATABASE, DATABASE, zipfile.ZIP_DEFLATED)
                for done, name in enumerate(names):
                    progress(done / len(names))
                    archive.write(services.files.local(name), f"files/{name}")
        partial.replace(target)
    except OSError as error:
        raise InputError(f"The backup could not be made: {error}.") from error
    finally:
        partial.unlink(missing_ok=True)


def restore(services: Services, source: Path, progress: Progress) -> Merger:
    """The files come first, and then all the rows in one transaction."""
    files = services.files
    try:
        with (
            zipfile.ZipFile(source) as archive,
            files.scratch() as folder,
            _database_at(Path(archive.extract(DATABASE, folder))) as copy,
            copy.read() as rows,
        ):
            names = sorted(name for name in files_in_use(rows) if name.startswith("arrays/"))
            for done, name in enumerate(names):
                progress(done / len(names))
                files.put(_unpacked(archive, name, folder / "file"), name)
            with services.database.plan() as into:
                return Merger(rows, into).merge()
    except (zipfile.BadZipFile, KeyError, zlib.error) as error:
        raise InputError(f"{source} is damaged, incomplete or no backup of Stepwell.") from error
    except OSError as error:
        raise InputError(f"{source} could not be restored: {error}.") from error


def _unpacked(archive: zipfile.ZipFile, name: str, path: Path) -> Path:
    with archive.open(f"files/{name}") as packed, path.open("w+b") as file:
        shutil.copyfileobj(packed, file)
        file.seek(0)
        if hashlib.file_digest(file, "sha256").hexdigest() != Path(name).stem:
            raise zipfile.BadZipFile(name)
    return path


@contextmanager
def _database_at(path: Path) -> Iterator[Database]:
    """Up to date, so that a backup of any earlier release can be read."""
    database = Database(f"sqlite:///{path}")
    try:
        database.migrate()
        yield database
    finally:
        database.engine.dispose()
