"""Samples and their scores as a table for export, a few thousand rows at a time."""

from collections.abc import Iterator

from stepwell.arrays.exporting import Table
from stepwell.backend.datasets.samples import Samples
from stepwell.curriculum.types import Ints

ROWS = 1 << 15


def sample_tables(samples: Samples, indices: Ints) -> Iterator[Table]:
    """`label` is the class's number and `class` its name."""
    data, classes = samples.data, samples.dataset.classes
    for start in range(0, max(1, len(indices)), ROWS):
        part = indices[start : start + ROWS]
        table: Table = {
            "index": part,
            "label": data.labels[part],
            **{name: column[part] for name, column in samples.columns.items()},
            "class": [classes[label] for label in data.labels[part]],
            "file": [samples.names[sample].decode() for sample in data.ids[part]],
        }
        if samples.modality.has_text:
            table = {**table, "text": [samples.reader.text(sample) for sample in data.ids[part]]}
        yield table
