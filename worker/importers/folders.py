"""A folder for each class, perhaps within a folder for each split."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stepwell.arrays.importing import as_text, split_mentioned, split_named, splits_of
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES
from stepwell.worker.importers.source import Part, Request, Sample, Source, natural_order
from stepwell.worker.importers.tree import Tree

NO_CLASS = ("images", "imgs", "data", "all", "unknown", "unlabeled", "unlabelled")

Folder = tuple[str, ...]


class Place(NamedTuple):
    split: str
    label: str


def read_folders(tree: Tree, request: Request) -> Source | None:
    if not tree.images:
        return None
    wrapping, places = _wrapping(tree), places_of(tree)
    if not any(label for _, label in places.values()):
        raise InputError(
            f"The images, such as {as_text(tree.images[0])}, are not in a folder for each class. "
            "Sort them into folders, or add a CSV file with the columns “file” and “label”."
        )
    rows: dict[str, list[tuple[str, str]]] = defaultdict(list)
    tables = set(tree.ending(*TABLE_SUFFIXES))
    for file in [*places, *(f for f in tree.files if f not in places and f not in tables)]:
        name = file.removeprefix(wrapping)
        if not file.startswith(wrapping):
            request.skip(as_text(file), f"it is outside the folder {as_text(wrapping[:-1])}")
        elif file not in places:
            request.skip(as_text(name), "its name is not that of an image")
        # A split without any labels is reported as one, not file by file.
        elif places[file].label or "/" in name:
            rows[places[file].split].append((places[file].label, name))
        else:
            request.skip(as_text(name), "it is not in a class folder")
    return Source({split: _part(tree.root / wrapping, own) for split, own in rows.items()})


def places_of(tree: Tree) -> dict[str, Place]:
    """The split and the class that its folders give each image, in the order of an import."""
    wrapping = _wrapping(tree)
    held: dict[Folder, list[str]] = defaultdict(list)
    for file in tree.images:
        if file.startswith(wrapping):
            held[tuple(as_text(file.removeprefix(wrapping)).split("/")[:-1])].append(file)
    places = _split_then_class(held) or _class_then_split(held) or _class_alone(held)
    return {
        file: Place(*places[folder])
        for folder in sorted(held, key=lambda folder: list(map(natural_order, folder)))
        for file in sorted(held[folder], key=natural_order)
    }


def _wrapping(tree: Tree) -> str:
    """The lone folders that hold the others, whatever stray files stand beside them."""
    wrapping = ""
    while True:
        inside = (file.removeprefix(wrapping) for file in tree.images if file.startswith(wrapping))
        nested = [file.split("/", 2) for file in inside if "/" in file]
        tops = {parts[0] for parts in nested}
        if len(tops) != 1 or all(len(parts) == 2 for parts in nested):
            return wrapping
        if split_named(top := tops.pop()) and not any(split_named(parts[1]) for parts in nested):
            return wrapping
        wrapping += f"{top}/"


def _split_then_class(folders: Collection[Folder]) -> dict[Folder, tuple[str, str]] | None:
    below: dict[str, list[Folder]] = defaultdict(list)
    for folder in filter(None, folders):
        below[folder[0]].append(folder)
    splits = _splits_of(below)
    # A class may be called “train” too, but then it holds the images itself, beside other classes.
    nested = any(folder[1:] for top in splits for folder in below[top])
    if not below or not (nested or all(map(split_named, below))):
        return None
    places: dict[Folder, tuple[str, str]] = {(): ("train", "")}
    known: set[str] = set()
    for top in sorted(below, key=lambda top: splits.get(top) != "train"):
        labels = _labels(below[top], known)
        places |= {folder: (splits.get(top, top), labels[folder]) for folder in below[top]}
        known = known or set(labels.values()) - {""}
    return places


def _splits_of(tops: Collection[str]) -> dict[str, str]:
    """The split of each folder that is one. `seg_train` counts unless there is a `train`."""
    splits = splits_of(tops)
    # Among classes, “freight train” and “test tube” name no splits.
    others = [top for top in tops if not split_mentioned(top)]
    if len(others) > len(splits) or not {"train", "test"} & set(splits.values()):
        splits = {top: split for top, split in splits.items() if split_named(top)}
    return splits


def _labels(folders: Collection[Folder], known: Collection[str]) -> dict[Folder, str]:
    """The class of each folder of one split, given the training split's classes."""
    depth = 1
    while len(names := {folder[depth] for folder in folders if folder[depth:]}) == 1:
        name, deeper = names.pop(), any(folder[depth + 1 :] for folder in folders)
        if name in known or not (deeper or known):
            break
        # `train/train/cat` is wrapped, and `test/unknown` holds images without labels.
        if not deeper and name.casefold() not in NO_CLASS and not split_mentioned(name):
            break
        depth += 1
    return {folder: folder[depth] if folder[depth:] else "" for folder in folders}


def _class_then_split(folders: Collection[Folder]) -> dict[Folder, tuple[str, str]] | None:
    splits = {folder: folder[1:] and split_named(folder[1]) for folder in folders if folder}
    if not splits or not all(splits.values()):
        return None
    return {(): ("train", "")} | {f: (str(split), f[0]) for f, split in splits.items()}


def _class_alone(folders: Iterable[Folder]) -> dict[Folder, tuple[str, str]]:
    return {folder: ("train", folder[0] if folder else "") for folder in folders}


def _part(root: Path, members: list[tuple[str, str]]) -> Part:
    def samples(rows: Ints) -> Iterator[Sample]:
        for row in rows:
            file = members[row][1]
            yield Sample(as_text(file), root / file)

    return Part([label for label, _ in members], samples, ordered=False)
