"""CSV and TSV files that give each image's label, and perhaps its split."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stepwell.arrays.importing import FileNames, as_text, path_parts, split_mentioned, split_named
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, Table, find_column, listed, plain, read_table
from stepwell.worker.datasets.phrases import counted
from stepwell.worker.datasets.pictures import IMAGE_SUFFIXES
from stepwell.worker.datasets.source import Part, Request, Sample, Source
from stepwell.worker.datasets.tree import Tree, tree_at


@dataclass(frozen=True)
class Listing:
    table: Table
    file: int
    label: int
    split: int | None


class Line(NamedTuple):
    file: str
    """Below the tree's root, or absolute; or as the table has it, when there is a `problem`."""
    label: str
    split: str
    problem: str


class Finder:
    """Where the files that a table names are."""

    def __init__(self, tree: Tree, request: Request) -> None:
        self._tree, self._request = tree, request
        self._confined = tree.root.is_relative_to(request.scratch)

    def find(self, cell: str, label: str, split: str, table: Table, line: int) -> tuple[str, str]:
        """The file, and why it cannot be used if so."""
        if not path_parts(cell):
            return f"{table.name}, row {line}", "the row names no file"
        written = cell.replace("\\", "/")
        path = os.path.normpath(table.path.parent / written)
        name = os.path.relpath(path, self._tree.root).replace(os.sep, "/")
        name = path if name.startswith("../") else name
        allowed = not (self._confined and name == path) and self._request.allows(Path(path))
        if allowed and os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on long names)
            return name, ""
        found = self._names.find(written)
        if len(found) > 1:
            found = self._narrowed(found, written, label, split)
        if len(found) > 1:
            could_be = listed([as_text(self._files[place]) for place in found], 3)
            raise table.error(line, f"“{cell}” could be any of {could_be}; give its folder too.")
        if found:
            return self._files[found[0]], ""
        problem = "is missing" if allowed else "is outside the folders that can be imported from"
        return written, f"the file {problem} ({table.name}, row {line})"

    def _narrowed(self, found: list[int], written: str, label: str, split: str) -> list[int]:
        """Of files that share a name, those in a folder of the row's class and split."""
        in_class = [p for p in self._names.find(f"{label}/{written}") if "/" in self._files[p]]
        found = in_class or found
        folders = {place: self._files[place].rpartition("/")[0] for place in found}
        return [p for p in found if split_mentioned(folders[p]) == (split or "train")] or found

    @cached_property
    def _files(self) -> list[str]:
        if self._tree.images or self._confined or not self._request.allows(self._tree.root):
            return self._tree.images
        # A table given alone may stand in any folder, which is searched only if it must be.
        return tree_at(self._tree.root, replace(self._request, skipped=[], warnings=[])).images

    @cached_property
    def _names(self) -> FileNames:
        return FileNames(self._files)


def read_listing(tree: Tree, request: Request) -> Source | None:
    listings = _listings(tree, request)
    if not listings:
        return None
    finder = Finder(tree, request)
    lines: list[Line] = []
    for listing in listings:
        split = split_mentioned(listing.table.name) if listings[1:] else None
        for line in _lines(listing, split or "", finder, request):
            lines.append(line)
            if len(lines) % 1024 == 0:
                request.check_count(len(lines))
                request.progress(0, 0)
    tables = listed([listing.table.name for listing in listings])
    if not lines:
        raise InputError(f"{tables} has no rows to import below its header.")
    unlisted = sorted(set(tree.images) - {line.file for line in lines})
    labels = {line.label for line in lines} - {""}
    in_classes = sum(as_text(Path(file).parent.name) in labels for file in unlisted)
    if in_classes and not request.columns_found:
        request.warnings.append(
            f"The class folders give the labels, not {tables}, which leaves out "
            f"{counted(in_classes, 'image')} in them. To use the table, choose its label column."
        )
        return None
    for file in unlisted:
        request.skip(as_text(file), f"it has no row in {tables}")
    others = set(tree.files) - set(tree.ending(*IMAGE_SUFFIXES, *TABLE_SUFFIXES))
    request.not_used(others - {line.file for line in lines} if tree.files[1:] else ())

    def samples(rows: Ints) -> Iterator[Sample]:
        for row in rows:
            file, _, _, problem = lines[row]
            yield Sample(as_text(file), None if problem else tree.root / file, problem)

    return Source(Part([line.label for line in lines], samples).by_split(_splits(lines)))


def _listings(tree: Tree, request: Request) -> list[Listing]:
    """The tables that label the images: the only one that can, or one for each split."""
    alone = len(tree.files) == 1
    files = tree.ending(*TABLE_SUFFIXES, *([".txt", ".xlsx", ".xls", ".ods"] if alone else []))
    relabelling = Path(request.options.train_labels or "").expanduser().resolve()
    listings, errors, unusable = [], [], []
    for file in files:
        if alone or (tree.root / file).resolve() != relabelling:
            try:
                listings.append(_listing(tree.root / file, as_text(file), request))
            except InputError as error:
                errors.append(error)
                unusable.append(file)
    folders = {name for name in {Path(f).parent.name for f in tree.images} if not split_named(name)}
    if errors and not listings and len(folders) < 2:
        raise errors[0]
    request.warnings += [f"A table is not used: {error}" for error in errors[:3]]
    request.not_used(unusable[3:])
    if len(listings) < 2:
        return listings
    named = [listing for listing in listings if split_mentioned(listing.table.name)]
    splits = Counter(split_mentioned(listing.table.name) for listing in named)
    if "train" not in splits or max(splits.values()) > 1:
        raise InputError(
            f"Any of {listed([listing.table.name for listing in listings])} could label the "
            "images; give the path of one, or call them train.csv and test.csv."
        )
    request.not_used(listing.table.name for listing in listings if listing not in named)
    return named


def _listing(path: Path, name: str, request: Request) -> Listing:
    table = read_table(path, ("file", "label", "id"), request.chosen_columns, name)
    file = request.find_column(table.header, "file", name)
    if file is None:
        # Kaggle's tables call a file's name without its suffix `id`.
        file = find_column(table.header, "id", name)
    return Listing(
        table,
        request.need_column(table.header, "file", name) if file is None else file,
        request.need_column(table.header, "label", name),
        request.find_column(table.header, "split", name),
    )


def _lines(listing: Listing, split: str, finder: Finder, request: Request) -> Iterator[Line]:
    table, column = listing.table, _split_column(listing, request)
    for line, cells in table.rows():
        cell, label = cells[listing.file], cells[listing.label]
        where = split if column is None else split_named(cells[column])
        file, problem = finder.find(cell, label, where or "", table, line)
        if where is None and column is not None and not problem:
            problem = f"its split, “{cells[column]}”, is not train, test or val"
            problem += f" ({table.name}, row {line})"
        elif not (label or problem):
            problem = f"it has no label ({table.name}, row {line})"
        yield Line(file, label, "train" if where is None else where, problem)


def _split_column(listing: Listing, request: Request) -> int | None:
    """A column such as `dataset` counts only if it holds the names of splits."""
    table, column = listing.table, listing.split
    if column is None or any(split_named(cells[column]) for _, cells in table.rows()):
        return column
    name = table.header[column]
    if first := next(table.rows(), None):
        if plain(name) == "split" or "split" in request.columns_found:
            raise table.error(
                first[0], f"the split “{first[1][column]}” is not train, test or val."
            )
        request.warnings.append(
            f"{table.name}: the column “{name}” names no splits; it is not used."
        )
    return None


def _splits(lines: Sequence[Line]) -> list[str]:
    """As the tables say, or else as the files' folders do, if they all do."""
    if any(line.split for line in lines):
        return [line.split or "train" for line in lines]
    folders = [line.file.rpartition("/")[0] for line in lines]
    labels = {line.label for line in lines}
    named = {}
    for folder in set(folders):
        parts = [part for part in path_parts(folder) if as_text(part) not in labels]
        named[folder] = split_mentioned("/".join(parts))
    usable = {named[f] for f, line in zip(folders, lines, strict=True) if not line.problem}
    if None in usable or "train" not in usable:
        return ["train"] * len(lines)
    return [named[folder] or "train" for folder in folders]
