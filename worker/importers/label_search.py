"""Finds the files beside the images that name them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from stepwell.arrays.importing import as_text, split_named
from stepwell.errors import InputError
from stepwell.tables import (
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Table,
)
from stepwell.worker.importers.headerless import LABEL_WORDS, SAMPLED, read_headerless
from stepwell.worker.importers.image_paths import Finder
from stepwell.worker.importers.json_files import JSON_SUFFIXES
from stepwell.worker.importers.label_files import LabelFile, file_column
from stepwell.worker.importers.pictures import IMAGE_SUFFIXES
from stepwell.worker.importers.source import Request
from stepwell.worker.importers.table_files import LoadedTable, open_table
from stepwell.worker.importers.tree import Tree

TEXT_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".lst", ".list")
UNREAD_SUFFIXES = (".mat", ".xml", ".yaml", ".yml", ".npy", ".npz", ".pkl", ".h5")
"""These might hold labels or splits too, so the report names them."""
LABEL_SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, ".parquet", *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)


def label_candidates(tree: Tree, request: Request) -> list[str]:
    """The files that might hold labels or splits, be they understood or not."""
    if len(tree.files) == 1:
        return tree.ending(*LABEL_SUFFIXES)
    return [
        file
        for file in tree.ending(*LABEL_SUFFIXES)
        if not re.match(r"(?i)readme|licen[cs]e", Path(file).name)
        and not request.is_relabelling(tree.root / file)
    ]


def read_label_files(
    tree: Tree, files: list[str], request: Request
) -> tuple[list[LabelFile], dict[str, InputError]]:
    """Those of `files` that name images, and by name, what is wrong with the tables among them."""
    finder, found, errors = Finder(tree, request), {}, {}
    stems = {name for image in tree.images for name in (Path(image).name, Path(image).stem)}
    files = [file for file in files if not (stems and _is_aside(Path(file), stems))]
    for file in files:
        request.progress(0, 0)
        try:
            if label_file := _read(tree.root / file, as_text(file), finder, request):
                found[file] = label_file
        except InputError as error:
            errors[as_text(file)] = error
    # A list may number the images, for other lists to go by.
    if index := next(
        (each for each in found.values() if each.table.header == ["id", "file"]), None
    ):
        ids = {cells[0]: cells[1] for _, cells in index.table.rows()}
        for file in filter(lambda file: file.lower().endswith(TEXT_SUFFIXES), files):
            with suppress(InputError):
                if table := _by_id(tree.root / file, as_text(file), ids, request):
                    found[file] = LabelFile(table, finder, request, guessed=True)
                    found[file].names.add(index.name)
                    errors.pop(as_text(file), None)
    return list(found.values()), errors


def _is_aside(file: Path, image_stems: set[str]) -> bool:
    """A caption or a box is named after its image, and a competition's example has no labels."""
    telling = split_named(file.stem) or re.search(LABEL_WORDS, file.name)
    is_csv = file.suffix.lower() in TABLE_SUFFIXES
    return "submission" in file.name.lower() or (
        file.stem in image_stems and not (telling or is_csv)
    )


def _read(path: Path, name: str, finder: Finder, request: Request) -> LabelFile | None:
    if name.lower().endswith(UNREAD_SUFFIXES):
        return None
    table = open_table(path, name, ("file", "label", "id"), request)
    fit, column = partial(finder.fit, path.parent), None
    with suppress(InputError):
        column = file_column(table, request)
    headed = column is not None and not any(
        c.lower().endswith(IMAGE_SUFFIXES) for c in table.header
    )
    is_list = not headed and name.lower().endswith(TEXT_SUFFIXES)
    if is_list and (headerless := read_headerless(path, name, fit, request.chosen_columns)):
        return LabelFile(headerless, finder, request, guessed=True)
    # A CSV file is meant as a table, so what it lacks is worth a message. Others may be anything.
    start = () if column is None else (cells[column] for _, cells in islice(table.rows(), SAMPLED))
    if name.lower().endswith(TABLE_SUFFIXES) or any(map(fit, start)):
        return LabelFile(_with_split_column(table), finder, request, guessed=False)
    return None


def _with_split_column(table: Table) -> Table:
    """A JSON object from files to text gives splits as it gives labels."""
    pairs = isinstance(table, LoadedTable) and table.header == ["file", "label"]
    splits = pairs and all(split_named(label) for _, (_, label) in table.rows())
    return replace(table, header=["file", "split"]) if splits else table


def _by_id(path: Path, name: str, ids: Mapping[str, str], request: Request) -> Table | None:
    """The list with paths in place of the ids that start its rows, if it has a row for each."""
    table = read_headerless(path, name, ids.__contains__, request.chosen_columns, len(ids))
    if not table or table.header[0] != "file" or {c[0] for _, c in table.rows()} != ids.keys():
        return None
    if all(ids[cells[0]] in cells for _, cells in table.rows()):
        return None
    return replace(table, cells=[(line, [ids[c[0]], *c[1:]]) for line, c in table.rows()])
