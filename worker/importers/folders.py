"""A folder for each class, perhaps within a folder for each split."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from stepwell.arrays.importing import as_text, split_mentioned, split_named, splits_of
from stepwell.errors import InputError
from stepwell.tables import TABLE_SUFFIXES, listed
from stepwell.worker.importers.source import (
    Annotation,
    Context,
    Part,
    Sample,
    Source,
    natural_sort_key,
)
from stepwell.worker.importers.tree import FileTree

NO_CLASS = ("images", "imgs", "data", "all", "unknown", "unlabeled", "unlabelled")

Folder = tuple[str, ...]
Layout = dict[Folder, tuple[str, str]]
"""The class and the split of each folder."""


def read_folders(tree: FileTree, context: Context) -> Source | None:
    if not tree.images:
        return None
    prefix, images = _wrapper_prefix(tree), folder_annotations(tree)
    if not any(image.label for image in images.values()):
        raise InputError(
            f"The images, such as {as_text(tree.images[0])}, are not in a folder for each class. "
            "Sort them into folders, or add a CSV file with the columns “file” and “label”."
        )
    _report_inner_folders(images.values(), context)
    rows: dict[str, list[Annotation]] = defaultdict(list)
    tables = set(tree.ending(*TABLE_SUFFIXES))
    for file in [*images, *(f for f in tree.files if f not in images and f not in tables)]:
        name = file.removeprefix(prefix)
        if not file.startswith(prefix):
            context.skip(as_text(file), f"it is outside the folder {as_text(prefix[:-1])}")
        elif file not in images:
            context.skip(as_text(name), "its name is not that of an image")
        # A split without any labels is reported as one, not file by file.
        elif images[file].label or "/" in name:
            rows[images[file].split].append(images[file])
        else:
            context.skip(as_text(name), "it is not in a class folder")

    def part(members: list[Annotation]) -> Part:
        def sample(row: int) -> Sample:
            file = members[row].file
            return Sample(as_text(file.removeprefix(prefix)), tree.root / file)

        return Part([each.label for each in members], lambda rows: map(sample, rows), ordered=False)

    return Source({split: part(members) for split, members in rows.items()})


def folder_annotations(tree: FileTree) -> dict[str, Annotation]:
    """The class and the split that its folders give each image, in the order of an import."""
    prefix = _wrapper_prefix(tree)
    held: dict[Folder, list[str]] = defaultdict(list)
    for file in tree.images:
        if file.startswith(prefix):
            held[tuple(as_text(file.removeprefix(prefix)).split("/")[:-1])].append(file)
    layout = _split_then_class(held) or _class_then_split(held) or _class_alone(held)
    return {
        file: Annotation(file, *layout[folder])
        for folder in sorted(held, key=lambda folder: list(map(natural_sort_key, folder)))
        for file in sorted(held[folder], key=natural_sort_key)
    }


def _report_inner_folders(images: Iterable[Annotation], context: Context) -> None:
    """In `2019/cat` beside `2020/cat`, the classes may well be the inner folders."""
    inner: dict[str, set[str]] = defaultdict(set)
    for image in filter(lambda image: image.label, images):
        inner[image.label].update(as_text(image.file).split("/")[-2:-1])
    shared = {name for name in set.intersection(*inner.values()) if not split_named(name)}
    if len(inner) > 1 and len(shared) > 1:
        context.warnings.append(
            f"The classes are the outer folders, {listed(sorted(inner))}. Each holds folders "
            f"called {listed(sorted(shared))}. If those are the classes, add a CSV file with the "
            "columns “file” and “label”."
        )


def _wrapper_prefix(tree: FileTree) -> str:
    """The lone folders that hold the others, whatever stray files stand beside them."""
    prefix = ""
    while True:
        inside = (file.removeprefix(prefix) for file in tree.images if file.startswith(prefix))
        nested = [file.split("/", 2) for file in inside if "/" in file]
        tops = {parts[0] for parts in nested}
        if len(tops) != 1 or all(len(parts) == 2 for parts in nested):
            return prefix
        if split_named(top := tops.pop()) and not any(split_named(parts[1]) for parts in nested):
            return prefix
        prefix += f"{top}/"


def _split_then_class(folders: Collection[Folder]) -> Layout | None:
    below: dict[str, list[Folder]] = defaultdict(list)
    for folder in filter(None, folders):
        below[folder[0]].append(folder)
    splits = _splits_of(below)
    # A class may be called “train” too, but then it holds the images itself, beside other classes.
    nested = any(folder[1:] for top in splits for folder in below[top])
    if not below or not (nested or all(map(split_named, below))):
        return None
    layout: Layout = {(): ("", "train")}
    known: set[str] = set()
    for top in sorted(below, key=lambda top: splits.get(top) != "train"):
        labels = _labels(below[top], known)
        layout |= {folder: (labels[folder], splits.get(top, top)) for folder in below[top]}
        known = known or set(labels.values()) - {""}
    return layout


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


def _class_then_split(folders: Collection[Folder]) -> Layout | None:
    splits = {folder: folder[1:] and split_named(folder[1]) for folder in folders if folder}
    if not splits or not all(splits.values()):
        return None
    return {(): ("", "train")} | {f: (f[0], str(split)) for f, split in splits.items()}


def _class_alone(folders: Iterable[Folder]) -> Layout:
    return {folder: (folder[0] if folder else "", "train") for folder in folders}
