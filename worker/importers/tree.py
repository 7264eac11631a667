"""The files at a location, without the hidden files of operating systems and notebooks."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stepwell.arrays.importing import as_text, split_named
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, listed
from stepwell.worker.importers.pictures import IMAGE_SUFFIXES, is_image
from stepwell.worker.importers.source import Context

SYSTEM_FILES = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "__pycache__",
    "desktop.ini",
    "ehthumbs.db",
    "icon\r",
    "lost+found",
    "system volume information",
    "thumbs.db",
}


@dataclass(frozen=True)
class FileTree:
    """A folder's files, or one file alone, as paths below `root` with forward slashes."""

    root: Path
    files: list[str]

    def ending(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    @cached_property
    def images(self) -> list[str]:
        """Known by their suffix, or by their content if they have none."""
        return [
            file
            for file in self.files
            if file.lower().endswith(IMAGE_SUFFIXES)
            or (not re.search(r"\.[^\W\d]\w{0,7}$", file) and is_image(self.root / file))
        ]

    @property
    def has_few_images(self) -> bool:
        """Its images are too few to be the dataset, like those of a README."""
        return len(self.images) < 10

    def is_outnumbered(self, packs: list[str], count: Callable[[Path], int]) -> bool:
        """Whether files that hold `count` samples each are the dataset, not the loose images."""
        if len(self.images) <= len(packs):
            return True
        held = 0
        for pack in packs:
            with suppress(InputError):
                held += count(self.root / pack)
        return held > len(self.images)

    def inside(self, folder: str) -> "FileTree":
        prefix = f"{folder}/"
        files = [file.removeprefix(prefix) for file in self.files if file.startswith(prefix)]
        return FileTree(self.root / folder, files)

    def unwrapped(self) -> "FileTree":
        """Without the folders that hold everything, unless one is a class or a split."""
        top = self.files[0].partition("/")[0] if self.files else ""
        inner = self.inside(top)
        if not self.files or len(inner.files) < len(self.files) or split_named(top):
            return self
        flat = inner.images and not any("/" in file for file in inner.files)
        return self if flat and not inner.ending(*TABLE_SUFFIXES) else inner.unwrapped()


def tree_at(path: Path, context: Context) -> FileTree:
    if path.is_file():
        return FileTree(path.parent, [path.name])
    if not path.is_dir():
        raise InputError(f"{path} is neither a file nor a folder.")
    ignored: set[str] = set()
    files, images = [], 0
    for file in _walk(path, "", (path.resolve(),), ignored, context):
        files.append(file)
        images += file.lower().endswith(IMAGE_SUFFIXES)
        context.check_count(images)
        if len(files) % 4096 == 0:
            context.progress(0, 0)
    if ignored:
        names = listed(sorted(map(as_text, ignored)))
        context.warnings.append(f"Hidden and system files are left out: {names}.")
    return FileTree(path, sorted(files))


def is_system_file(name: str) -> bool:
    return (
        name.startswith((".", "~$"))
        or name.casefold() in SYSTEM_FILES
        or name.endswith(":Zone.Identifier")
    )


def _walk(
    folder: Path, prefix: str, above: tuple[Path, ...], ignored: set[str], context: Context
) -> Iterator[str]:
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        if not prefix:
            raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from error
        context.skip(as_text(prefix), f"the folder cannot be read: {error.strerror}")
        return
    if prefix and all(is_system_file(entry.name) for entry in entries):
        context.skip(as_text(prefix), "the folder is empty")
    for entry in entries:
        name = prefix + entry.name
        if is_system_file(entry.name):
            ignored.add("._*" if entry.name.startswith("._") else entry.name)
            continue
        if entry.is_symlink():
            if not Path(entry.path).exists():
                context.skip(as_text(name), "the link leads nowhere")
                continue
            context.check_allowed(Path(entry.path), f"The link {as_text(name)}")
        if entry.is_file():
            yield name
        elif not entry.is_dir():
            context.skip(as_text(name), "it is not a regular file")
        elif (target := Path(entry.path).resolve()) in above:
            context.skip(as_text(name), "the link leads back to a folder that holds it")
        else:
            yield from _walk(Path(entry.path), f"{name}/", (*above, target), ignored, context)
