"""Zip and tar files, unpacked into the scratch folder one piece at a time."""

import errno
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from stepwell.arrays.importing import as_text, path_parts
from stepwell.errors import InputError
from stepwell.worker.importers.pictures import IMAGE_SUFFIXES
from stepwell.worker.importers.source import Context
from stepwell.worker.importers.tree import FileTree, is_system_file, tree_at

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
READ_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
NAME_CLASHES = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)


class Entry(NamedTuple):
    name: str
    content: Callable[[], Any] | None
    """Opens the file. None for a folder."""
    skip_reason: str = ""


def unpacked(tree: FileTree, context: Context) -> FileTree:
    """The tree with its archives unpacked. Of several, `train.zip` becomes the folder `train`."""
    archives = tree.ending(*ARCHIVE_SUFFIXES)
    root = Path(mkdtemp(dir=context.scratch))
    for file in set(tree.files) - set(archives):
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree.root / file, root / file)
    for file in archives:
        stem = re.sub(r"(?i)(\.tar)?\.\w+$", "", file)
        _unpack(tree.root / file, root / stem if archives[1:] else root, context)
    return tree_at(root, context).unwrapped()


def _unpack(path: Path, folder: Path, context: Context) -> None:
    is_zip = path.suffix.lower() == ".zip"
    entries = _zip_entries(path, context) if is_zip else _tar_entries(path, folder, context)
    images = 0
    try:
        for count, entry in enumerate(entries):
            if count % 256 == 0:
                context.progress(0, 0)
            images += _is_sample(entry.name)
            context.check_count(images)
            if reason := entry.skip_reason or _write(entry, folder, context):
                context.skip(as_text(entry.name), reason)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path.name} has file names that are not UTF-8; unpack it and give the folder."
        ) from error
    except NotImplementedError as error:
        raise InputError(
            f"{path.name} cannot be unpacked here ({error}); unpack it and give the folder."
        ) from error
    except READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path.name} cannot be unpacked: {error.strerror}.") from error
        raise InputError(
            f"{path.name} is damaged, incomplete or not a {'zip' if is_zip else 'tar'} file."
        ) from error


def _is_sample(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES) and not any(map(is_system_file, path_parts(name)))


def _destination(name: str, folder: Path) -> Path | None:
    """Where an entry lands, or None if that would be outside `folder`."""
    parts = path_parts(name)
    escapes = ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name) or "\0" in name
    target = folder.joinpath(*parts)
    return target if not escapes and target.is_relative_to(folder) else None


def _write(entry: Entry, folder: Path, context: Context) -> str:
    """Unpack one entry, or return the reason why not."""
    if (target := _destination(entry.name, folder)) is None:
        return "its path leads outside the archive"
    try:
        (target.parent if entry.content else target).mkdir(parents=True, exist_ok=True)
        if entry.content is None:
            return ""
        file = target.open("xb")
    except OSError as error:
        if error.errno not in NAME_CLASHES:
            raise
        return "its name is too long, or is taken by another entry of the archive"
    try:
        with file, entry.content() as content:
            while piece := content.read(1 << 20):
                file.write(piece)
                if len(piece) == 1 << 20:
                    context.progress(0, 0)
    except zipfile.BadZipFile:
        target.unlink()
        return "it is damaged in the archive"
    return ""


def _zip_entries(path: Path, context: Context) -> Iterator[Entry]:
    # macOS and Linux write UTF-8 names without saying so.
    with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
        members = archive.infolist()
        # The library reads no more than an entry declares, so the sum is a true bound.
        context.add_unpacked(sum(member.file_size for member in members), path.name)
        context.check_count(sum(_is_sample(member.filename) for member in members))
        for member in members:
            name = member.filename
            if member.flag_bits & 1:
                raise InputError(f"{path.name} needs a password; unpack it and give the folder.")
            if stat.S_ISLNK(member.external_attr >> 16):
                yield Entry(name, None, "it is a link")
            elif name.endswith(("/", "\\")):
                yield Entry(name, None)
            else:
                yield Entry(name, partial(archive.open, member))


class _Header(tarfile.TarInfo):
    """The library takes a cut or damaged header for the archive's end, and so loses the rest."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error


def _tar_entries(path: Path, folder: Path, context: Context) -> Iterator[Entry]:
    with tarfile.open(path, tarinfo=_Header, encoding="utf-8") as archive:
        while member := archive.next():
            # It would otherwise remember every member.
            vars(archive)["members"].clear()
            if member.isdir():
                yield Entry(member.name, None)
            elif member.isfile():
                context.add_unpacked(member.size, path.name)
                yield Entry(member.name, partial(archive.extractfile, member))
            elif (
                member.islnk()
                and (link := _destination(member.linkname, folder))
                and link.is_file()
            ):
                context.add_unpacked(link.stat().st_size, path.name)
                yield Entry(member.name, partial(link.open, "rb"))
            else:
                reason = "it is a link" if member.linkname else "it is not a regular file"
                yield Entry(member.name, None, reason)
