"""The groups of tasks that `fixed` and its orders add."""

from collections.abc import Sequence

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.db.tables import Json
from stepwell.curriculum.types import Ints
from stepwell.study.design import Cell, Design
from stepwell.study.task_arms import group_names, groups_of, uses_groups


def group_records(
    files: Files, design: Design, cell: Cell, names: Sequence[str], data: Snapshot
) -> list[Json]:
    if not uses_groups(design):
        return []
    return groups_with_sizes(cell, names, data.open(files, "train").labels)


def groups_with_sizes(cell: Cell, names: Sequence[str], labels: Ints) -> list[Json]:
    groups = zip(group_names(cell), groups_of(cell, names, labels), strict=True)
    return [
        {"name": name, "tasks": len(own), "samples": int(np.isin(labels, own).sum())}
        for name, own in groups
    ]
