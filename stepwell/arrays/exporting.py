"""Tables as CSV or Parquet, written a part at a time."""

from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from itertools import chain
from typing import Any

from stepwell.arrays.scores import table_rows
from stepwell.spreadsheets import csv_chunks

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
