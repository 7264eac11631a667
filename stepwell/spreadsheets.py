"""Tables as Parquet, or as CSV that a spreadsheet opens without running any of it."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import chain, islice
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NUMBERS = (float, int)


def as_cell(value: object) -> object:
    """Text that a spreadsheet would evaluate gets a leading apostrophe; numbers pass."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The table as pieces of CSV text, so that a large one streams."""
    lines = chain([header], rows)
    while chunk := list(islice(lines, 4096)):
        text = io.StringIO()
        cells = ([v if type(v) in NUMBERS else as_cell(v) for v in row] for row in chunk)
        csv.writer(text, lineterminator="\n").writerows(cells)
        yield text.getvalue()


def table_rows(columns: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Rows of Python values, whose floats print at full precision, a few thousand at a time."""
    length = len(next(iter(columns.values())))
    for start in range(0, length, 4096):
        parts = [column[start : start + 4096] for column in columns.values()]
        yield from zip(*(p.tolist() if hasattr(p, "tolist") else p for p in parts), strict=True)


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
