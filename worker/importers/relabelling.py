"""A table whose labels replace those of the training samples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from stepwell.arrays.importing import FileNames, split_named
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError, suggest
from stepwell.frontend.wording import counted
from stepwell.tables import find_column, listed, whole_number
from stepwell.worker.importers.class_names import by_number
from stepwell.worker.importers.source import Context
from stepwell.worker.importers.table_files import open_table


class Relabelling:
    """Opened before the images are decoded, so that a table that cannot work fails at once."""

    def __init__(self, location: str, context: Context) -> None:
        path = Path(location).expanduser()
        context.check_allowed(path, location)
        self._context = context
        self._table = table = open_table(path, path.name, ("label", "file", "index"), context)
        self._label = context.need_column(table.header, "label", table.name)
        self._file = context.find_column(table.header, "file", table.name)
        self._split = context.find_column(table.header, "split", table.name)
        self._index = find_column(table.header, "index", table.name)
        if self._file is None and self._index is None:
            raise InputError(
                f"{table.name} needs a column called “file” or “index” to say which sample each "
                f"label is for; it has {listed(table.header, 12)}."
            )
        self._rows = sum(1 for _ in table.rows())

    def apply(
        self,
        labels: Array,
        classes: Sequence[str],
        train: Ints,
        names: Sequence[str],
        source_rows: int | None,
    ) -> None:
        """Change `labels`, which like `names` goes by sample id, and report what changed.

        `source_rows` is the size of the source's training split if `train` is its beginning.
        """
        table, number_of = self._table, _numbers(classes)
        by_value = by_number(number_of)
        given = np.full(len(labels), -1)
        matches = (
            self._by_index(train, source_rows)
            if self._file is None
            else self._by_file(train, names)
        )
        used = 0
        for line, sample, label in matches:
            if label not in number_of:
                label = by_value.get(whole_number(label), label)
            if label not in number_of:
                cause = f"“{label}” is not a class." if label else "the label is empty."
                nearest = suggest(label, classes) if label and len(classes) < 1000 else ""
                raise table.error(line, f"{cause} {nearest}".strip())
            if given[sample] not in (-1, number_of[label]):
                raise table.error(line, f"an earlier row gives {names[sample]} another label.")
            given[sample] = number_of[label]
            used += 1
        if not used:
            raise InputError(f"{table.name} has no row for any of the training samples.")
        covered = given >= 0
        changed = int((labels != given)[covered].sum())
        labels[covered] = given[covered]
        report = f"{table.name} changes {changed:,} of the {len(train):,} training labels."
        if missing := len(train) - int(covered.sum()):
            report += f" Left as they were, for want of a row: {counted(missing, 'label')}."
        if spare := self._rows - used:
            report += f" Not used, being for no imported training sample: {counted(spare, 'row')}."
        self._context.warnings.append(report)

    def _training_rows(self) -> Iterator[tuple[int, list[str]]]:
        for line, cells in self._table.rows():
            if self._split is None or split_named(cells[self._split]) not in ("test", "val"):
                yield line, cells

    def _by_index(self, train: Ints, source_rows: int | None) -> Iterator[tuple[int, int, str]]:
        table, column = self._table, self._index or 0
        if source_rows is None and sum(1 for _ in self._training_rows()) != len(train):
            raise InputError(
                f"{table.name} goes by index, but images were skipped, sampled or held out as the "
                "test split, so an index could count the source's samples or the imported ones. "
                f"Add a “file” column, or give a row for each of the {len(train):,} imported."
            )
        size = source_rows or len(train)
        for line, cells in self._training_rows():
            if (index := table.index(line, cells[column])) >= size:
                raise table.error(
                    line, f"the index {index} is outside the train split, 0 to {size - 1}."
                )
            if index < len(train):
                yield line, train[index], cells[self._label]

    def _by_file(self, train: Ints, names: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        table, context = self._table, self._context
        finder = FileNames([*names, *(skipped["file"] for skipped in context.skipped)])
        in_train = set(train.tolist())
        limited = context.options.limit_train or context.options.limit_test
        for line, cells in self._training_rows():
            file = cells[self._file or 0]
            # Past a limit, the source's names are not known.
            if not (found := finder.find(file)) and not limited:
                raise table.error(line, f"the dataset has no file “{file}”.")
            samples = [sample for sample in found if sample in in_train]
            if len({names[sample] for sample in samples}) > 1:
                could_be = listed([names[sample] for sample in samples], 3)
                raise table.error(line, f"“{file}” could be any of {could_be}.")
            if samples[1:]:
                index = -1 if self._index is None else table.index(line, cells[self._index])
                if not (samples := [s for s in samples if s in train[index : index + 1]]):
                    raise table.error(line, f"several samples are called “{file}”; add an index.")
            if samples:
                yield line, samples[0], cells[self._label]


def _numbers(classes: Sequence[str]) -> dict[str, int]:
    """A class goes by its name, and also by its number unless a name could be taken for one."""
    number_of = {name: number for number, name in enumerate(classes)}
    if all(whole_number(name) is None and not name.isdecimal() for name in classes):
        number_of |= {str(number): number for number in range(len(classes))}
    return number_of
