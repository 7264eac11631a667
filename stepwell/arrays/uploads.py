"""The logits or scores of a user's own model, checked and put in the order of a dataset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.files import Files
from stepwell.arrays.importing import split_named
from stepwell.arrays.matching import Matching
from stepwell.arrays.npz import Arrays
from stepwell.arrays.rows import Rows
from stepwell.arrays.snapshot import Snapshot
from stepwell.curriculum.scores import looks_like_probabilities, row_slices
from stepwell.curriculum.types import Array, Ints, Sliced
from stepwell.errors import InputError
from stepwell.tables import find_column, listed, need_column, plain, read_table, whole_number


@contextmanager
def opened_logits(path: Path) -> Iterator[tuple[Sliced, Ints]]:
    """The arrays `logits`, (N, C) and finite, and `labels`, (N,) from 0 to C − 1."""
    with Arrays(path) as arrays:
        logits = arrays.logits(arrays.need("logits"))
        yield logits, arrays.labels(arrays.need("labels"), *logits.shape)


def read_upload(
    path: Path, snapshot: Snapshot, names: Blobs, classes: Sequence[str], files: Files
) -> dict[str, dict[str, str]]:
    """Store `logits` or `scores` for `train` and perhaps `test`, and return their names."""
    matching = Matching(path.name, snapshot, names, files)
    if path.suffix.lower() in (".npz", ".npy"):
        with Arrays(path) as arrays:
            labels = files.load(snapshot.labels)
            return {"logits": _logits(arrays, matching, labels, classes, files)}
    if path.suffix.lower() in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError(f"{path.name} is a pickle, which Stepwell does not load; use numpy.savez.")
    return {"scores": {split: files.save(own) for split, own in _scores(path, matching).items()}}


def _logits(
    arrays: Arrays, matching: Matching, labels: Ints, classes: Sequence[str], files: Files
) -> dict[str, str]:
    keys = {"train": arrays.need("train_logits", "logits")}
    if key := arrays.key("test_logits", "val_logits"):
        keys["test"] = key
    own_names = own_classes(arrays, classes)
    blocks: list[Rows | Array] = []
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
        claimed += _claimed(arrays, labelled, len(logits), own_names)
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
    column_of = {name: column for column, name in enumerate(own_names)}
    columns = np.array([column_of[name] for name in classes])
    return {split: _rearranged(files, blocks, order, columns) for split, order in rows.items()}


def _rearranged(files: Files, blocks: Sequence[Rows | Array], order: Ints, columns: Ints) -> str:
    """Store the rows `order` of the blocks laid end to end, reading each from front to back."""
    dtype, places = np.result_type(*(b.dtype for b in blocks)), np.full(sum(map(len, blocks)), -1)
    places[order] = np.arange(len(order))
    header = {"descr": dtype.str, "fortran_order": False, "shape": (len(order), len(columns))}
    with files.scratch() as folder:
        with (folder / "logits.npy").open("wb") as file:
            npy.write_array_header_1_0(file, header)
            start = file.tell()
            for block in blocks:
                own, places = places[: len(block)], places[len(block) :]
                for rows in row_slices(block):
                    if len(kept := np.flatnonzero(own[rows] >= 0)):
                        chunk, to = block[rows].take(columns, 1).astype(dtype), own[rows]
                        for run in np.split(kept, np.flatnonzero(np.diff(to[kept]) != 1) + 1):
                            file.seek(start + int(to[run[0]]) * chunk[0].nbytes)
                            file.write(chunk[run].data)
        return files.put(folder / "logits.npy")


def own_classes(arrays: Arrays, classes: Sequence[str]) -> Sequence[str]:
    """The class of each column. torchvision's ImageFolder, for one, puts “10” before “2”."""
    if (key := arrays.key("classes", "class_names")) is None:
        return classes
    own = arrays.texts(key, len(classes))
    if missing := sorted(set(classes) - set(own)):
        raise InputError(f"{arrays.where(key)} lacks the dataset's class {listed(missing)}.")
    return own


def _check_logits(logits: Sliced, where: str, class_count: int) -> None:
    if logits.shape[1] != class_count:
        raise InputError(
            f"{where} has {logits.shape[1]:,} columns, but the dataset has {class_count:,} classes."
        )
    if looks_like_probabilities(logits):
        raise InputError(
            f"{where} holds probabilities, as every row sums to 1; "
            "save numpy.log(p + 1e-12) instead."
        )


def _claimed(
    arrays: Arrays, key: str | None, length: int, classes: Sequence[str]
) -> Sequence[str | None]:
    """The class that the file gives each row, if it has labels."""
    if key is None:
        return [None] * length
    if arrays.column(key, length).dtype.kind in "US":
        return arrays.texts(key, length)
    return [classes[label] for label in arrays.labels(key, length, len(classes))]


def _scores(path: Path, matching: Matching) -> dict[str, Array]:
    table = read_table(path, ("score", "file", "index"))
    header = table.header
    if {"rank", "bin"} <= set(map(plain, header)) and "score" not in map(plain, header):
        raise InputError(
            f"{table.name} looks like Stepwell's own export, which has several scores; "
            "rename the column to use, in which higher is harder, to “score”."
        )
    scores = np.asarray(table.numbers(need_column(header, "score", table.name)), dtype=np.float64)
    file, index, split = (find_column(header, r, table.name) for r in ("file", "index", "split"))
    if file is None and index is None and (names := table.unnamed_column) is not None:
        numbered = all(whole_number(cells[names]) is not None for _, cells in table.rows())
        file, index = (None, names) if numbered else (names, None)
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
            hint = None if index is None else whole_number(cells[index])
            matching.by_name(row, where, side, cells[file], -1 if hint is None else hint)
        elif split is not None and spelled is None:
            raise table.error(line, f"the split “{cells[split]}” is neither train nor test.")
        elif index is not None:
            matching.by_index(row, where, side, table.index(line, cells[index]))
    return {split: scores[rows] for split, rows in matching.rows().items()}
