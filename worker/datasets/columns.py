"""The usual names of a table's columns."""

import re
from collections.abc import Sequence

from stepwell.errors import InputError, suggest
from stepwell.worker.datasets.phrases import some_of

# The groups of a role stand in order of preference. Two names of one group are ambiguous.
USUAL_NAMES = {
    "file": (
        ("file", "path", "filepath", "imagepath", "imgpath", "imagefile", "relativepath"),
        ("filename", "fname", "imagename", "imagefilename", "files", "filenames", "paths"),
        ("image", "img", "images", "picture", "photo"),
        ("imageid", "imgid"),
    ),
    "label": (
        ("label", "labels", "class", "classname", "labelname", "finelabel"),
        ("category", "target", "classid", "labelid", "y"),
    ),
    "split": (("split", "subset", "set", "partition", "dataset"),),
    "index": (("index", "idx"),),
    "score": (("score", "scores"),),
}


def plain(name: str) -> str:
    """A column's name without what people vary: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def find_column(
    header: Sequence[str], role: str, file: str, chosen: str | None = None
) -> int | None:
    """The place of the column that the user chose for `role`, or else of its usual name."""
    if chosen and header.count(chosen) == 1:
        return header.index(chosen)
    for group in [(plain(chosen),)] if chosen else USUAL_NAMES[role]:
        places = [place for place, name in enumerate(header) if plain(name) in group]
        if len(places) > 1:
            names = some_of([header[place] for place in places])
            raise InputError(
                f"{file}: each of {names} could be the {role} column; choose or keep only one."
            )
        if places:
            return places[0]
    if chosen:
        raise InputError(f"{file} has no column “{chosen}”. {suggest(chosen, header)}")
    return None


def need_column(header: Sequence[str], role: str, file: str, chosen: str | None = None) -> int:
    if (place := find_column(header, role, file, chosen)) is None:
        raise InputError(
            f"{file} has no {role} column among {some_of(header, 12)}; "
            f"call it “{role}”, or choose it with --{role}-column."
        )
    return place
