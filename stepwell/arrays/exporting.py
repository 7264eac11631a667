"""A dataset as one file, written a piece at a time: images as .npz, and texts as CSV."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.scores import table_rows
from stepwell.arrays.snapshot import Split
from stepwell.spreadsheets import csv_chunks

CHUNK_BYTES = 1 << 24


def write_texts(
    path: Path, splits: Mapping[str, Split], classes: Sequence[str], names: Blobs, texts: Blobs
) -> None:
    """`index` and `label_index` are the row and the column of a sample's logits."""
    rows = (
        (name, index, names[sample].decode(), texts[sample].decode(), classes[label], int(label))
        for name, split in splits.items()
        for index, (sample, label) in enumerate(zip(split.ids, split.labels, strict=True))
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_chunks(["split", "index", "id", "text", "label", "label_index"], rows))


def write_npz(
    path: Path, splits: Mapping[str, Split], classes: Sequence[str], names: Blobs
) -> None:
    small = {"classes": np.array(classes)}
    with ZipFile(path, "w") as archive:
        for name, split in splits.items():
            small[f"{name}_labels"] = split.labels.astype(np.int64)
            small[f"{name}_files"] = np.array([names[sample].decode() for sample in split.ids])
            with archive.open(f"{name}_images.npy", "w", force_zip64=True) as file:
                shape = (len(split.ids), *split.inputs.shape[1:])
                header = {"descr": "|u1", "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(file, header)
                rows = max(1, CHUNK_BYTES // split.inputs[0].size)
                for start in range(0, len(split.ids), rows):
                    file.write(split.inputs[split.ids[start : start + rows]].tobytes())
        for name, array in small.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                npy.write_array(file, array, allow_pickle=False)


Table = Mapping[str, Any]
"""Columns by name, each an array or a list."""


def as_csv(tables: Iterable[Table]) -> Iterator[str]:
    parts = iter(tables)
    first = next(parts)
    return csv_chunks(list(first), chain.from_iterable(map(table_rows, chain([first], parts))))


def as_parquet(tables: Iterable[Table]) -> bytes:
    import pyarrow
    from pyarrow import parquet

    parts, file = (pyarrow.table(dict(table)) for table in tables), BytesIO()
    first = next(parts)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)
    return file.getvalue()
