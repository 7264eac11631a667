"""Which label files stand for which split, and lists that give splits alone."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from stepwell.arrays.importing import (
    as_text,
    split_named,
    stem_of,
    without_variants,
)
from stepwell.errors import InputError
from stepwell.tables import listed
from stepwell.worker.importers.label_files import LabelFile, Line
from stepwell.worker.importers.source import Request


def one_for_each_split(files: Sequence[LabelFile], labels: bool = True) -> list[LabelFile]:
    """A split may have a file in each of several folders, or the same rows in two formats."""

    def content(each: LabelFile) -> frozenset[tuple[str, str, str]]:
        return frozenset((n.file, n.label if labels else "", n.split) for n in each.lines)

    names = {*without_variants([each.name for each in files])}
    named_train = any(each.split == "train" for each in files)
    by_split: dict[str, list[LabelFile]] = defaultdict(list)
    for each in files:
        if each.name in names and (each.split or not named_train):
            by_split[each.split].append(each)
    chosen: list[LabelFile] = []
    for own in by_split.values():
        distinct = {(stem_of(each.name), content(each)): each for each in reversed(own)}
        own = [each for each in own if each in distinct.values()]
        claims = Counter(each.table.path.parent for each in own)
        images = Counter(file for each in own for file in {line.file for line in each.lines})
        if max([*claims.values(), *images.values()]) > 1:
            raise InputError(
                f"Any of {listed([each.name for each in own])} could label or split the images; "
                "give the path of one, or call one for each split train and test, as in train.csv."
            )
        chosen += own
    return [each for each in files if each in chosen]


def split_lists(
    files: Sequence[LabelFile], lines: Sequence[Line], errors: dict[str, InputError]
) -> list[LabelFile]:
    """The files that divide the labelled images, where these have no test split yet."""
    if len({line.split for line in lines} & {"train", "test", "val"}) > 1:
        return []
    if damaged := [name for name in errors if split_named(stem_of(name)) in ("test", "val")]:
        raise errors[damaged[0]]
    labelled, lists = {line.file for line in lines}, []
    for each in files:
        try:
            if any(line.file in labelled and (line.split or each.split) for line in each.lines):
                lists.append(each)
        except InputError as error:
            if each.split in ("test", "val"):
                raise
            errors[each.name] = error
    splits = {line.split or each.split for each in lists for line in each.lines}
    return one_for_each_split(lists, labels=False) if splits & {"test", "val"} else []


def in_listed_splits(
    lines: Sequence[Line], lists: Sequence[LabelFile], request: Request
) -> list[Line]:
    """An image that no list has is for training, unless the training images are listed too."""
    labelled = {line.file for line in lines}
    splits: dict[str, dict[str, None]] = defaultdict(dict)
    for each in lists:
        for line in each.lines:
            if line.file in labelled and not line.problem:
                splits[line.file][line.split or each.split] = None
            elif line.problem:
                request.skip(as_text(line.file), line.problem)
    rest = [] if any("train" in own for own in splits.values()) else ["train"]
    return [line._replace(split=split) for line in lines for split in splits.get(line.file, rest)]
