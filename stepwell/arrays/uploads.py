"""The logits or scores of a user's own model, checked and put in the order of a dataset."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.growing import Blobs
from stepwell.arrays.importing import FileNames, as_text, split_named
from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError
from stepwell.tables import find_column, listed, need_column, plain, read_table

SPLITS = ("train", "test")


class _Arrays:
    """An .npz file's arrays by name, or an .npy file's as `logits`. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self.file = path.name
        self._path = path
        with self._opened("logits") as arrays:
            self.keys = list(arrays)

    def key(self, *names: str) -> str | None:
        """The file's spelling of the first of `names` that it has."""
        return next((key for name in names for key in self.keys if plain(key) == plain(name)), None)

    def need(self, *names: str) -> str:
        if (key := self.key(*names)) is None:
            wanted = " or ".join(f"“{name}”" for name in names)
            has = listed(self.keys, 12) or "none"
            raise InputError(f"{self.file} needs an array called {wanted}; it has {has}.")
        return key

    def where(self, key: str) -> str:
        return f"{self.file}, array “{key}”"

    def logits(self, key: str) -> Array:
        logits = self._load(key)
        if logits.dtype.kind not in "fiu" or logits.ndim != 2 or not len(logits):
            raise self._misshapen(key, logits, "logits are numbers of shape (samples, classes)")
        if logits.shape[1] < 2:
            raise self._misshapen(key, logits, "logits need a column for each of 2 or more classes")
        if len(bad := np.flatnonzero(~np.isfinite(logits).all(axis=1))):
            raise InputError(f"{self.where(key)}, row {bad[0]}: a logit is NaN or infinite.")
        return logits.astype(np.float64 if logits.itemsize > 4 else np.float32, copy=False)

    def column(self, key: str, length: int) -> Array:
        values = self._load(key)
        if values.shape not in ((length,), (length, 1)):
            raise self._misshapen(key, values, f"the logits call for {length:,} values")
        return values.ravel()

    def texts(self, key: str, length: int) -> list[str]:
        values = self.column(key, length).tolist()
        return [as_text(v.decode(errors="replace") if type(v) is bytes else str(v)) for v in values]

    def labels(self, key: str, length: int, class_count: int) -> Ints:
        labels = self.column(key, length)
        if labels.dtype.kind not in "fiub":
            raise self._misshapen(key, labels, "labels are whole numbers")
        if len(bad := np.flatnonzero(~np.isin(labels, np.arange(class_count)))):
            raise InputError(
                f"{self.where(key)}, row {bad[0]}: the label {labels[bad[0]]} is not one of the "
                f"logits' columns, 0 to {class_count - 1}."
            )
        return labels.astype(np.int64)

    def _misshapen(self, key: str, values: Array, rule: str) -> InputError:
        return InputError(
            f"{self.where(key)} is {values.dtype} of shape {values.shape}, but {rule}."
        )

    def _load(self, key: str) -> Array:
        with self._opened(key) as arrays:
            return np.asarray(arrays[key])

    @contextmanager
    def _opened(self, key: str) -> Iterator[Mapping[str, Array]]:
        try:
            with self._path.open("rb") as file:
                loaded = np.load(file, allow_pickle=False)
                yield {"logits": loaded} if isinstance(loaded, np.ndarray) else loaded
        except OSError as error:
            raise InputError(f"{self.file} cannot be read: {error.strerror or error}.") from error
        except MemoryError as error:
            raise InputError(f"{self.file} is too large for this machine's memory.") from error
        except (BadZipFile, EOFError, RuntimeError, TokenError, ValueError, zlib.error) as error:
            if "Object arrays" in str(error):
                raise InputError(
                    f"{self.where(key)} holds pickled Python objects, which Stepwell "
                    "does not load; save it as an array of numbers or text."
                ) from error
            raise InputError(
                f"{self.file} is damaged, or was not written by numpy.savez or numpy.save."
            ) from error


class _Matching:
    """Which of a file's rows belongs to each sample of a dataset."""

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

    def rows(self) -> dict[str, Ints]:
        """For `train`, and for `test` if the file has any of it, the row of every sample."""
        given = {s: rows for s, rows in self._rows.items() if s == "train" or (rows >= 0).any()}
        for split, rows in given.items():
            if len(missing := np.flatnonzero(rows < 0)):
                raise InputError(
                    f"{self._file} has no row for {len(missing):,} of the {len(rows):,} {split} "
                    f"samples, first {self._called(split, int(missing[0]))}."
                )
        return given

    def _called(self, split: str, index: int) -> str:
        return f"“{self.name(split, index)}” ({split} index {index})"


def read_logits(path: Path) -> tuple[Array, Ints]:
    """The arrays `logits`, (N, C) and finite, and `labels`, (N,) from 0 to C − 1."""
    arrays = _Arrays(path)
    logits = arrays.logits(arrays.need("logits"))
    return logits, arrays.labels(arrays.need("labels"), *logits.shape)


def read_upload(
    path: Path, snapshot: Snapshot, names: Blobs, classes: Sequence[str], files: Files
) -> dict[str, dict[str, str]]:
    """Store `logits` or `scores` for `train` and perhaps `test`, and return their names."""
    matching = _Matching(path.name, snapshot, names, files)
    if path.suffix.lower() in (".npz", ".npy"):
        kind, values = "logits", _logits(path, matching, files.load(snapshot.labels), classes)
    elif path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError(f"{path.name} is a pickle, which Stepwell does not load; use numpy.savez.")
    else:
        kind, values = "scores", _scores(path, matching)
    return {kind: {split: files.save(array) for split, array in values.items()}}


def _logits(
    path: Path, matching: _Matching, labels: Ints, classes: Sequence[str]
) -> dict[str, Array]:
    arrays = _Arrays(path)
    keys = {"train": arrays.need("train_logits", "logits")}
    if key := arrays.key("test_logits", "val_logits"):
        keys["test"] = key
    own_classes = _own_classes(arrays, classes)
    blocks: list[Array] = []
    claimed: list[str | None] = []
    for split, key in keys.items():
        logits = arrays.logits(key)
        _check_logits(logits, arrays.where(key), len(classes))
        prefix = plain(key).removesuffix("logits")
        beside = [prefix, "", split] if split == "train" else [prefix]
        named = arrays.key(*(p + name for p in beside for name in ("files", "filenames", "paths")))
        if named:
            for row, name in enumerate(arrays.texts(named, len(logits))):
                where = f"{arrays.where(named)}, row {row}"
                matching.by_name(len(claimed) + row, where, split, name, row)
        elif len(logits) != len(matching.ids[split]):
            raise InputError(
                f"{arrays.where(key)} has {len(logits):,} rows, but the {split} split has "
                f"{len(matching.ids[split]):,} samples."
            )
        else:
            for row in range(len(logits)):
                matching.by_index(len(claimed) + row, arrays.file, split, row)
        labelled = arrays.key(*(p + "labels" for p in beside))
        claimed += _claimed(arrays, labelled, len(logits), own_classes)
        blocks.append(logits)
    rows = matching.rows()
    for split, order in rows.items():
        for index, (row, label) in enumerate(zip(order, labels[matching.ids[split]], strict=True)):
            if claimed[row] not in (None, classes[label]):
                raise InputError(
                    f"{arrays.file} labels “{matching.name(split, index)}” ({split} index {index}) "
                    f"“{claimed[row]}”, but the dataset says “{classes[label]}”. If its rows or "
                    "classes stand in another order, add the arrays “files” and “classes”."
                )
    whole, column_of = np.concatenate(blocks), {name: c for c, name in enumerate(own_classes)}
    columns = np.array([column_of[name] for name in classes])
    return {split: whole[np.ix_(order, columns)] for split, order in rows.items()}


def _own_classes(arrays: _Arrays, classes: Sequence[str]) -> Sequence[str]:
    """The class of each column. torchvision's ImageFolder, for one, puts “10” before “2”."""
    if (key := arrays.key("classes", "class_names")) is None:
        return classes
    own = arrays.texts(key, len(classes))
    if missing := sorted(set(classes) - set(own)):
        raise InputError(f"{arrays.where(key)} lacks the dataset's class {listed(missing)}.")
    return own


def _check_logits(logits: Array, where: str, class_count: int) -> None:
    if logits.shape[1] != class_count:
        raise InputError(
            f"{where} has {logits.shape[1]:,} columns, but the dataset has {class_count:,} classes."
        )
    if logits.min() >= 0 and np.allclose(logits.sum(axis=1), 1, atol=2e-3) and (logits % 1).any():
        raise InputError(
            f"{where} holds probabilities, as every row sums to 1; "
            "save numpy.log(p + 1e-12) instead."
        )


def _claimed(
    arrays: _Arrays, key: str | None, length: int, classes: Sequence[str]
) -> Sequence[str | None]:
    """The class that the file gives each row, if it has labels."""
    if key is None:
        return [None] * length
    if arrays.column(key, length).dtype.kind in "US":
        return arrays.texts(key, length)
    return [classes[label] for label in arrays.labels(key, length, len(classes))]


def _scores(path: Path, matching: _Matching) -> dict[str, Array]:
    table = read_table(path, ("score", "file", "index"))
    header = table.header
    if {"rank", "bin"} <= set(map(plain, header)) and "score" not in map(plain, header):
        raise InputError(
            f"{table.name} looks like Stepwell's own export, which has several scores; "
            "rename the column to use, in which higher is harder, to “score”."
        )
    scores = np.asarray(table.numbers(need_column(header, "score", table.name)), dtype=np.float64)
    file, index, split = (find_column(header, r, table.name) for r in ("file", "index", "split"))
    if file is None and index is None:
        raise InputError(
            f"{table.name} needs a column called “file” or “index” to say which sample each score "
            f"is for; it has {listed(header, 12)}."
        )
    for row, (line, cells) in enumerate(table.rows()):
        where = f"{table.name}, row {line}"
        spelled = "train" if split is None else split_named(cells[split])
        side = "train" if spelled == "train" else "test"
        if file is not None:
            hint = "" if index is None else cells[index]
            matching.by_name(row, where, side, cells[file], int(hint) if hint.isdecimal() else -1)
        elif split is not None and spelled is None:
            raise table.error(line, f"the split “{cells[split]}” is neither train nor test.")
        elif index is not None:
            matching.by_index(row, where, side, table.index(line, cells[index]))
    return {split: scores[rows] for split, rows in matching.rows().items()}
