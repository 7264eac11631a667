"""Finding and decoding the images that questions are about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from stepwell.arrays.importing import as_text
from stepwell.worker.importers.decoding import SMALLEST_SIDE, Decoded, Row, decode_rows
from stepwell.worker.importers.image_paths import Finder
from stepwell.worker.importers.pictures import UnreadableError, measure
from stepwell.worker.importers.source import Request, Sample
from stepwell.worker.importers.tree import Tree
from stepwell.worker.importers.vqa.features import image_key
from stepwell.worker.importers.vqa.records import Record

LARGEST_DEFAULT = 192
MEASURED = 200


def photo_files(tree: Tree, records: Sequence[Record], request: Request) -> list[str | None]:
    """Each question's image file, if it is there."""
    finder, by_key = Finder(tree, request), defaultdict(list)
    for file in tree.images:
        by_key[image_key(file)].append(file)
    known: dict[object, str | None] = {}

    def find(record: Record) -> str | None:
        if record.image:
            # Pandas writes the id 25 as 25.0 in a column with gaps.
            cell = re.sub(r"^(\d+)\.0+$", r"\1", record.image)
            file, problem = finder.find(cell, "", record.split, record.table, record.row)
            if not problem:
                return file
        found = by_key.get(image_key(record.image or record.image_id), [])
        if len(found) > 1:
            reason = f"image {record.image_id} could be {as_text(found[0])} or {as_text(found[1])}."
            raise record.table.error(record.row, reason)
        return found[0] if found else None

    keys = [(r.table.name, r.split, r.image, r.image_id) for r in records]
    for key, record in zip(keys, records, strict=True):
        if key not in known:
            known[key] = find(record)
    return [known[key] for key in keys]


def decode_photos(tree: Tree, files: Iterable[str], request: Request) -> Decoded:
    """Stretched to a square, since a question may be about what a crop would cut off."""
    rows = [Row("", "photo", file, Sample(as_text(file), tree.root / file)) for file in files]
    sides = []
    for row in rows[:MEASURED]:
        with suppress(UnreadableError):
            sides.append(max(measure(row.sample, request.limits)))
    usual = int(np.clip(np.median(sides or [0]), SMALLEST_SIDE, LARGEST_DEFAULT))
    return decode_rows(rows, request.options.size or usual, request)
