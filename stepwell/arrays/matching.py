"""Which of a file's rows belongs to each sample of a dataset."""

import numpy as np

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.files import Files
from stepwell.arrays.importing import FileNames
from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.tables import listed

SPLITS = ("train", "test")


class Matching:
    def __init__(self, file: str, snapshot: Snapshot, names: Blobs, files: Files) -> None:
        self._file, self._names = file, names
        self.ids = {split: files.load(snapshot.splits[split]) for split in SPLITS}
        self._rows = {split: np.full(len(ids), -1) for split, ids in self.ids.items()}
        self._finder: FileNames | None = None

    def name(self, split: str, index: int) -> str:
        return self._names[int(self.ids[split][index])].decode()

    def by_index(self, row: int, where: str, split: str, index: int) -> None:
        if index >= (size := len(self.ids[split])):
            raise InputError(
                f"{where}: the index {index} is outside the {split} split, 0 to {size - 1}."
            )
        if self._rows[split][index] >= 0:
            raise InputError(f"{where}: {self._called(split, index)} has an earlier row too.")
        self._rows[split][index] = row

    def by_name(self, row: int, where: str, split: str, name: str, index: int = -1) -> None:
        """`split` and `index` only choose among the samples that `name` could mean."""
        self._finder = self._finder or FileNames(
            [self.name(each, place) for each in SPLITS for place in range(len(self.ids[each]))]
        )
        train = len(self.ids["train"])
        found = [
            ("train", p) if p < train else ("test", p - train) for p in self._finder.find(name)
        ]
        found = [sample for sample in found if sample[0] == split] or found
        found = [sample for sample in found if sample[1] == index] or found
        if not found:
            raise InputError(f"{where}: the dataset has no file “{name}”.")
        if len(found) > 1:
            could_be = listed([self.name(*sample) for sample in found], 3)
            raise InputError(f"{where}: “{name}” could be any of {could_be}.")
        self.by_index(row, where, *found[0])

    def rows(self, needed: str = "train") -> dict[str, Ints]:
        """For that split, and for the other if the file has any of it, the row of every sample."""
        given = {s: rows for s, rows in self._rows.items() if s == needed or (rows >= 0).any()}
        for split, rows in given.items():
            if len(missing := np.flatnonzero(rows < 0)):
                raise InputError(
                    f"{self._file} has no row for {len(missing):,} of the {len(rows):,} {split} "
                    f"samples, first {self._called(split, int(missing[0]))}."
                )
        return given

    def _called(self, split: str, index: int) -> str:
        return f"“{self.name(split, index)}” ({split} index {index})"
