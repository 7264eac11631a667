"""What one file beside the images says about them: their labels, their splits, or both."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from stepwell.arrays.importing import split_mentioned, split_named
from stepwell.errors import InputError
from stepwell.tables import (
    TABLE_SUFFIXES,
    Table,
    find_column,
    listed,
    plain,
    whole_number,
)
from stepwell.worker.importers.headerless import LABEL_WORDS, mostly
from stepwell.worker.importers.image_paths import Finder
from stepwell.worker.importers.phrases import counted
from stepwell.worker.importers.source import Request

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
        self.names = {table.name}
        """Its own, and that of the list whose ids it goes by."""
        self.notes: list[str] = []
        """For the report, if the file is used."""
        file = file_column(table, request)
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
        if self.guessed and self._label is not None and any(map(str.isdecimal, table.header)):
            self.notes.append(
                f"In a list without a header, column {self._label + 1} is taken for the label, and "
                "columns that are not understood are passed over. Choose another by its number "
                "with --label-column."
            )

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
        """It has no header, and spare columns, no label twice, or a name that tells nothing."""
        unique = len({line.label for line in self.lines}) == len(self.lines)
        spare = any(name.isdecimal() for name in self.table.header)
        return self.guessed and (
            spare or unique or not (self.split or re.search(LABEL_WORDS, self.name))
        )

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
        """Those of 0 and 1, if nearly every row has a 1 in just one of them."""
        columns = [
            column
            for column, name in enumerate(self.table.header)
            if name and column != self._file and not _flagged(name) and self._holds_flags(column)
        ]
        rows = (cells for _, cells in self.table.rows() if columns[1:])
        return (
            columns if mostly([sum(bool(_flag(r[n])) for n in columns) == 1 for r in rows]) else []
        )

    def _holds_flags(self, column: int) -> bool:
        return mostly([_flag(cells[column] or "0") is not None for cells in self._start])

    @cached_property
    def _start(self) -> list[Cells]:
        return [cells for _, cells in islice(self.table.rows(), 100)]

    def _label_of(self, cells: Cells) -> tuple[str, str]:
        """And why it has none."""
        if self.no_labels:
            return "", ""
        labels = [self.table.header[n] for n in self._one_hot if _flag(cells[n])]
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
        if flags and any(_flag(cells[flags[0]]) for _, cells in table.rows()):
            flag, yes = flags[0], _flagged(table.header[flags[0]])
            splits = {True: yes, False: "test" if yes == "train" else "train", None: None}
            self.notes.append(
                f"In column {flag + 1} of {self.name}, 1 is read as {yes} and 0 as {splits[False]}."
            )
            return lambda cells: (splits[_flag(cells[flag])], cells[flag])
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


def file_column(table: Table, request: Request) -> int | None:
    header, name = table.header, table.name
    # Kaggle's tables call a file's name without its suffix `id`.
    if (column := request.find_column(header, "file", name)) is None:
        column = find_column(header, "id", name)
    return column


def _flag(cell: str) -> bool | None:
    number = {"true": 1, "false": 0}.get(cell.casefold(), whole_number(cell))
    return bool(number) if number in (0, 1) else None


def _flagged(column: str) -> str | None:
    """The split of a column such as `is_valid` or `is_training_image`."""
    return split_named(plain(column)[2:]) if plain(column).startswith("is") else None
