"""Finds the image that a cell of a table names."""

import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from stepwell.arrays.importing import FileNames, as_text, path_parts, split_mentioned
from stepwell.tables import Table, listed, plain
from stepwell.worker.importers.pictures import IMAGE_SUFFIXES
from stepwell.worker.importers.source import Context
from stepwell.worker.importers.tree import FileTree, tree_at

IMAGE_FOLDERS = ("images", "imgs", "jpegimages")
"""No classes, and neither are the folders beside them, which hold masks and the like."""


class ImageResolver:
    def __init__(self, tree: FileTree, context: Context) -> None:
        self._tree, self._context = tree, context
        self._confined = tree.root.is_relative_to(context.scratch)

    def resolve(
        self, cell: str, label: str, split: str, table: Table, line: int
    ) -> tuple[str, str]:
        """The file, and why it cannot be used if so."""
        if not path_parts(cell):
            return f"{table.name}, row {line}", "the row names no file"
        written = cell.replace("\\", "/")
        path = os.path.normpath(table.path.parent / written)
        name = os.path.relpath(path, self._tree.root).replace(os.sep, "/")
        name = path if name.startswith("../") else name
        allowed = not (self._confined and name == path) and self._context.allows(Path(path))
        if allowed and os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on long names)
            return name, ""
        found = self._names.find(written)
        if len(found) > 1:
            found = self._disambiguate(found, written, label, split)
        if len(found) > 1:
            could_be = listed([as_text(self._files[place]) for place in found], 3)
            raise table.error(line, f"“{cell}” could be any of {could_be}; give its folder too.")
        if found:
            return self._files[found[0]], ""
        problem = "is missing" if allowed else "is outside the folders that can be imported from"
        return written, f"the file {problem} ({table.name}, row {line})"

    def resolve_by_name(
        self, cell: str, label: str, split: str, table: Table, line: int
    ) -> tuple[str, str]:
        """The same by the file's name alone, but never in the folder of another split."""
        split = split_mentioned("/".join(path_parts(cell)[:-1])) or split
        file, problem = self.resolve(self._base_name(cell), label, split, table, line)
        found_in = split_mentioned(file.rpartition("/")[0])
        if problem or (split and found_in not in (None, split)):
            return self.resolve(cell, label, split, table, line)
        return file, ""

    def fit(self, folder: Path, cell: str) -> int:
        """2 if a cell of a table in `folder` names an image, 1 if only its base name does, or 0."""
        if cell.lower().endswith(IMAGE_SUFFIXES):
            path = Path(os.path.normpath(folder / cell))
            if not self._confined and self._context.allows(path) and os.path.isfile(path):  # noqa: PTH113
                return 2
        elif not self._tree.images:
            return 0
        return 2 if self._names.find(cell) else int(bool(self._names.find(self._base_name(cell))))

    def _disambiguate(self, found: list[int], written: str, label: str, split: str) -> list[int]:
        """Of files that share a name, those in a folder of the row's class and split."""
        in_class = [p for p in self._names.find(f"{label}/{written}") if "/" in self._files[p]]
        found = in_class or found
        folders = {place: self._files[place].rpartition("/")[0] for place in found}
        found = [p for p in found if split_mentioned(folders[p]) == (split or "train")] or found
        return [p for p in found if plain(Path(folders[p]).name) in IMAGE_FOLDERS] or found

    def _base_name(self, cell: str) -> str:
        """Labelling tools give a file a folder and a prefix of their own, and escape its name."""
        name = "".join(path_parts(unquote(cell))[-1:])
        return name if self._names.find(name) else re.sub(r"^[0-9a-f]{8,}[-_]", "", name)

    @cached_property
    def _files(self) -> list[str]:
        if self._tree.images or self._confined or not self._context.allows(self._tree.root):
            return self._tree.images
        # A table given alone may stand in any folder, which is searched only if it must be.
        return tree_at(self._tree.root, replace(self._context, skipped=[], warnings=[])).images

    @cached_property
    def _names(self) -> FileNames:
        return FileNames(self._files)
