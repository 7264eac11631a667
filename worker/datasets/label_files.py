"""What one file beside the images says about them: their labels, their splits, or both."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stepwell.arrays.importing import as_text, split_mentioned, split_named
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, Table, find_column, listed, plain
from stepwell.worker.datasets.headerless import LABEL_WORDS, SAMPLED, read_headerless
from stepwell.worker.datasets.image_paths import Finder
from stepwell.worker.datasets.json_files import JSON_SUFFIXES
from stepwell.worker.datasets.phrases import counted
from stepwell.worker.datasets.pictures import IMAGE_SUFFIXES
from stepwell.worker.datasets.source import Request
from stepwell.worker.datasets.table_files import LoadedTable, open_table
from stepwell.worker.datasets.tree import Tree

TEXT_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".lst", ".list")
UNREAD_SUFFIXES = (".mat", ".xml", ".yaml", ".yml", ".npy", ".npz", ".pkl", ".h5")
"""These might hold labels or splits too, so the report names them."""
LABEL_SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, ".parquet", *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)
FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}

Cells = list[str]


class Line(NamedTuple):
    file: str
    """Below the tree's root, or absolute; or as the table has it, when there is a `problem`."""
    label: str
    split: str
    problem: str = ""


class LabelFile:
    """A table with a column of images. Its rows are read when they are first asked for."""

    def __init__(self, table: Table, finder: Finder, request: Request, guessed: bool) -> None:
        self.table, self.name, self._finder, self._request = table, table.name, finder, request
        self.split = split_mentioned(table.name) or ""
        """The one that its path names."""
        self.notes: list[str] = []
        """For the report, if the file is used."""
        file = _file_column(table, request)
        self._file = request.need_column(table.header, "file", self.name) if file is None else file
        self.no_labels: InputError | None = None
        """Why it gives none."""
        self._label: int | None = None
        self._one_hot: list[int] = []
        try:
            self._find_labels()
        except InputError as error:
            self.no_labels = error
        chosen = self._label is not None and plain(table.header[self._label]) == plain(
            request.options.label_column or "\0"
        )
        self.guessed = guessed and not chosen
        """It has no header, so what its label column holds is a guess."""
        self.declared = chosen or (
            self._label is not None and not guessed and self.name.lower().endswith(TABLE_SUFFIXES)
        )
        """It is a CSV or TSV with a label column, or that column was chosen."""

    @cached_property
    def lines(self) -> list[Line]:
        lines = list(self._lines(self._finder.find))
        if all(line.problem for line in lines):
            moved = list(self._lines(self._finder.find_moved))
            if not all(line.problem for line in moved):
                self.notes.append(
                    f"The paths in {self.name}, such as “{lines[0].file}”, lead to no image, so "
                    "each is matched by its file's name alone."
                )
                return moved
        return lines

    @property
    def is_doubtful(self) -> bool:
        """It has no header, and more columns than a label needs or a name that tells nothing."""
        spare = any(name.isdecimal() for name in self.table.header)
        return self.guessed and (spare or not (self.split or re.search(LABEL_WORDS, self.name)))

    def _lines(self, find: Callable[..., tuple[str, str]]) -> Iterator[Line]:
        table = self.table
        for count, (line, cells) in enumerate(table.rows(), 1):
            label, lack = self._label_of(cells)
            split, written = self._split_of(cells)
            file, problem = find(cells[self._file], label, split or self.split, table, line)
            lack = f"its split, “{written}”, is not train, test or val" if split is None else lack
            problem = problem or (lack and f"{lack} ({table.name}, row {line})")
            yield Line(file, label, "train" if split is None else split, problem)
            if count % 1024 == 0:
                self._request.check_count(count)
                self._request.progress(0, 0)

    def _find_labels(self) -> None:
        header, request = self.table.header, self._request
        label = request.find_column(header, "label", self.name)
        columns = [] if "label" in request.columns_found else self._one_hot_columns()
        # A class of a one-hot table may be called “y” or “target”.
        if columns and (label is None or (label in columns and columns[2:])):
            self._one_hot = columns
            names = listed([header[column] for column in columns])
            self.notes.append(f"The classes are the one-hot columns {names}.")
        else:
            self._label = request.need_column(header, "label", self.name)

    def _one_hot_columns(self) -> list[int]:
        """Those with nothing but 0 and 1, if nearly every row has a 1 in just one of them."""
        header = self.table.header
        columns = [n for n, name in enumerate(header) if n != self._file and not _flagged(name)]
        for _, cells in self.table.rows():
            if len(columns := [n for n in columns if cells[n].casefold() in FLAGS]) < 2:
                return []
        ones = [sum(FLAGS[cells[n].casefold()] for n in columns) for _, cells in self.table.rows()]
        return columns if ones and ones.count(1) >= 0.8 * len(ones) else []

    def _label_of(self, cells: Cells) -> tuple[str, str]:
        """And why it has none."""
        if self.no_labels:
            return "", ""
        labels = [self.table.header[n] for n in self._one_hot if FLAGS[cells[n].casefold()]]
        if labels[1:]:
            return "", f"it has {counted(len(labels), 'label')}"
        label = "".join(labels) if self._label is None else cells[self._label]
        return label, "" if label else "it has no label"

    @cached_property
    def _split_of(self) -> Callable[[Cells], tuple[str | None, str]]:
        """Gives a row's split, which is None if it cannot be read, and the cell that says so."""
        table, request = self.table, self._request
        column = request.find_column(table.header, "split", self.name)
        flags = [n for n, name in enumerate(table.header) if _flagged(name) and column in (None, n)]
        if flags and all(cells[flags[0]].casefold() in FLAGS for _, cells in table.rows()):
            flag = flags[0]
            yes = _flagged(table.header[flag])
            no = "test" if yes == "train" else "train"
            self.notes.append(f"In column {flag + 1} of {self.name}, 1 is {yes} and 0 is {no}.")
            return lambda cells: (yes if FLAGS[cells[flag].casefold()] else no, "")
        # A column such as `dataset` counts only if it holds the names of splits.
        if column is not None and any(split_named(cells[column]) for _, cells in table.rows()):
            return lambda cells: (split_named(cells[column]), cells[column])
        if column is not None and (first := next(table.rows(), None)):
            name = table.header[column]
            if plain(name) == "split" or "split" in request.columns_found:
                cause = f"the split “{first[1][column]}” is not train, test or val."
                raise table.error(first[0], cause)
            self.notes.append(f"{self.name}: the column “{name}” names no splits; it is not used.")
        return lambda _: ("", "")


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
    # A caption or a box for one image is named after it. A competition's example has no labels.
    stems = {*tree.images, *(file.rpartition(".")[0] for file in tree.images)}
    files = [
        f for f in files if f.lower().endswith(TABLE_SUFFIXES) or f[: f.rfind(".")] not in stems
    ]
    files = [
        f for f in files if not tree.images or "submission" not in f.rpartition("/")[2].lower()
    ]
    for file in files:
        request.progress(0, 0)
        try:
            if label_file := _read(tree.root / file, as_text(file), finder, request):
                found[file] = label_file
        except InputError as error:
            errors[as_text(file)] = error
    if ids := next(filter(None, map(_paths_by_id, found.values())), None):
        for file in filter(lambda file: file.lower().endswith(TEXT_SUFFIXES), files):
            with suppress(InputError):
                if table := _by_id(tree.root / file, as_text(file), ids, request):
                    found[file] = LabelFile(table, finder, request, guessed=True)
                    errors.pop(as_text(file), None)
    return list(found.values()), errors


def _read(path: Path, name: str, finder: Finder, request: Request) -> LabelFile | None:
    if name.lower().endswith(UNREAD_SUFFIXES):
        return None
    table = open_table(path, name, ("file", "label", "id"), request)
    fit, column = partial(finder.fit, path.parent), None
    with suppress(InputError):
        column = _file_column(table, request)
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


def _file_column(table: Table, request: Request) -> int | None:
    header, name = table.header, table.name
    # Kaggle's tables call a file's name without its suffix `id`.
    if (column := request.find_column(header, "file", name)) is None:
        column = find_column(header, "id", name)
    return column


def _with_split_column(table: Table) -> Table:
    """A JSON object from files to text gives splits as it gives labels."""
    pairs = isinstance(table, LoadedTable) and table.header == ["file", "label"]
    splits = pairs and all(split_named(label) for _, (_, label) in table.rows())
    return replace(table, header=["file", "split"]) if splits else table


def _flagged(column: str) -> str | None:
    """The split of a column such as `is_valid` or `is_training_image`."""
    return split_named(plain(column)[2:]) if plain(column).startswith("is") else None


def _paths_by_id(found: LabelFile) -> dict[str, str]:
    """A list may number the images, for other lists to go by."""
    if found.table.header != ["id", "file"]:
        return {}
    return {cells[0]: cells[1] for _, cells in found.table.rows()}


def _by_id(path: Path, name: str, ids: Mapping[str, str], request: Request) -> Table | None:
    """The list with paths in place of the ids that start its rows, if it has a row for each."""
    table = read_headerless(path, name, ids.__contains__, request.chosen_columns, len(ids))
    if not table or table.header[0] != "file" or {c[0] for _, c in table.rows()} != ids.keys():
        return None
    if all(ids[cells[0]] in cells for _, cells in table.rows()):
        return None
    return replace(table, cells=[(line, [ids[c[0]], *c[1:]]) for line, c in table.rows()])
