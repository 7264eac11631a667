"""Scores, selections and decisions as tables, a few thousand rows at a time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from stepwell.arrays.exporting import Table
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.tables import Decision
from stepwell.curriculum.types import Ints

ROWS = 1 << 15


def sample_tables(samples: Samples, indices: Ints) -> Iterator[Table]:
    """`label` is the class's number and `class` its name."""
    data, classes = samples.data, samples.dataset.classes
    for start in range(0, max(1, len(indices)), ROWS):
        part = indices[start : start + ROWS]
        yield {
            "index": part,
            "label": data.labels[part],
            **{name: column[part] for name, column in samples.columns.items()},
            "class": [classes[label] for label in data.labels[part]],
            **{
                name: [blobs[sample].decode() for sample in data.ids[part]]
                for name, blobs in (("file", samples.names), ("text", samples.texts))
                if blobs
            },
        }


def decision_table(samples: Samples, decisions: Sequence[Decision]) -> Table:
    """`index` is empty for a sample that this version has excluded."""
    classes = samples.dataset.classes

    def index(decision: Decision) -> int | None:
        ids = samples.of_split(decision.split).data.ids
        place = int(np.searchsorted(ids, decision.sample))
        return place if place < len(ids) and ids[place] == decision.sample else None

    return {
        "split": [d.split for d in decisions],
        "index": [index(d) for d in decisions],
        "file": [samples.names[d.sample].decode() for d in decisions],
        "action": [d.action for d in decisions],
        "was": [classes[d.was] for d in decisions],
        "class": [classes[d.label] for d in decisions],
        "who": [d.who for d in decisions],
        "when": [
            datetime.fromtimestamp(d.created, UTC).isoformat("T", "seconds") for d in decisions
        ],
    }
