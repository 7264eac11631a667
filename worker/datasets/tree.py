"""The files at a location, without the litter of operating systems and notebooks."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stepwell.errors import InputError
from stepwell.worker.datasets.phrases import some_of
from stepwell.worker.datasets.pictures import IMAGE_SUFFIXES
from stepwell.worker.datasets.source import Request

LITTER = {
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
class Tree:
    """A folder's files, or one file alone, as paths below `root` with forward slashes."""

    root: Path
    files: list[str]

    def ending(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    @property
    def images(self) -> list[str]:
        return self.ending(*IMAGE_SUFFIXES)

    def inside(self, folder: str) -> "Tree":
        prefix = f"{folder}/"
        files = [file.removeprefix(prefix) for file in self.files if file.startswith(prefix)]
        return Tree(self.root / folder, files)


def tree_at(path: Path, request: Request) -> Tree:
    if path.is_file():
        return Tree(path.parent, [path.name])
    litter: set[str] = set()
    files, images = [], 0
    for file in _walk(path, "", (path.resolve(),), litter, request):
        files.append(file)
        images += file.lower().endswith(IMAGE_SUFFIXES)
        request.check_count(images)
        if len(files) % 4096 == 0:
            request.progress(0, 0)
    if litter:
        names = some_of(sorted(map(as_text, litter)))
        request.warnings.append(f"Hidden and system files are left out: {names}.")
    return Tree(path, sorted(files))


def as_text(name: str) -> str:
    """A name as it is stored and compared. macOS writes é as e and an accent; others do not."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def _walk(
    folder: Path, prefix: str, above: tuple[Path, ...], litter: set[str], request: Request
) -> Iterator[str]:
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"The folder {prefix or folder} cannot be read: {error}.") from error
    for entry in entries:
        name = prefix + entry.name
        if entry.name.startswith((".", "~$")) or entry.name.casefold() in LITTER:
            litter.add(entry.name)
            continue
        if entry.is_symlink():
            if not Path(entry.path).exists():
                request.skip(as_text(name), "the link leads nowhere")
                continue
            request.check_allowed(Path(entry.path), f"The link {as_text(name)}")
        if entry.is_file():
            yield name
        elif not entry.is_dir():
            request.skip(as_text(name), "it is not a regular file")
        elif (target := Path(entry.path).resolve()) in above:
            request.skip(as_text(name), "the link leads back to a folder that holds it")
        else:
            yield from _walk(Path(entry.path), f"{name}/", (*above, target), litter, request)
