"""What the report says about a dataset's classes and duplicates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stepwell.curriculum.types import Array, Ints
from stepwell.frontend.wording import counted
from stepwell.tables import listed

SMALL_CLASS = 5
"""The usual number of bins and of folds."""


def class_warnings(
    classes: Sequence[str], labels: Ints, splits: Mapping[str, Ints]
) -> Iterator[str]:
    sizes = {name: np.bincount(labels[ids], minlength=len(classes)) for name, ids in splits.items()}
    for split, size in sizes.items():
        if missing := [classes[label] for label in np.flatnonzero(size == 0).tolist()]:
            count = counted(len(missing), "class", "classes")
            yield f"Missing from the {split} split: {count}, {listed(missing)}."
    spellings = defaultdict(list)
    for name in classes:
        spellings[" ".join(name.split()).casefold()].append(name)
    if alike := [name for names in spellings.values() if names[1:] for name in names]:
        yield f"Kept apart, though they differ only in letter case or spaces: {listed(alike, 6)}."
    train = sizes["train"]
    if small := [name for name, size in zip(classes, train, strict=True) if 0 < size < SMALL_CLASS]:
        yield (
            f"Kept, but with fewer than {SMALL_CLASS} training samples, too few for every bin or "
            f"fold: {counted(len(small), 'class', 'classes')}, {listed(small)}."
        )


def duplicate_warnings(
    copies: Ints,
    labels: Ints,
    splits: Mapping[str, Ints],
    names: Sequence[str],
    noun: str = "image",
) -> Iterator[str]:
    def warn(kind: str, ids: Ints, originals: Array) -> Iterator[str]:
        if len(ids):
            pairs = zip(ids[:3], originals[:3], strict=True)
            examples = "; ".join(f"{names[copy]} = {names[original]}" for copy, original in pairs)
            more = "; …" if len(ids) > 3 else ""
            yield f"Duplicates {kind}: {counted(len(ids), noun)} ({examples}{more})."

    first_in = {}
    for split, ids in splits.items():
        first = first_in[split] = np.full(len(copies), len(copies))
        np.minimum.at(first, copies[ids], ids)
        repeats = ids[first[copies[ids]] != ids]
        yield from warn(f"within the {split} split", repeats, first[copies[repeats]])
    in_train = first_in["train"][copies[splits["test"]]]
    leaked = in_train < len(copies)
    kind = "across splits, which flatter test accuracy"
    yield from warn(kind, splits["test"][leaked], in_train[leaked])
    clashes = np.flatnonzero(labels != labels[copies])
    yield from warn("with two labels", clashes, copies[clashes])
