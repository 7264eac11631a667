"""Lists without a header, such as `cat/1.jpg 0`. Their columns are known by what they hold."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stepwell.arrays.importing import split_mentioned, split_named
from stepwell.tables import SEPARATORS, cleaned, opened_text
from stepwell.worker.importers.pictures import IMAGE_SUFFIXES
from stepwell.worker.importers.table_files import LoadedTable

SAMPLED = 20
SPLIT_WORDS = r"(?i)split|partition|fold"
LABEL_WORDS = r"(?i)label|class|annotation|truth"

Rows = list[list[str]]
Splitter = Callable[[str], list[str]]


class Guess(NamedTuple):
    rank: tuple[int, int, int]
    """Cells with an image's suffix, their total fit, and the width of the first row that fits."""
    splitter: Splitter
    file_column: int
    first_row: int


def read_headerless(
    path: Path,
    name: str,
    fit: Callable[[str], int],
    chosen: Mapping[str, str | None],
    max_rows: int | None = None,
) -> LoadedTable | None:
    """The file as a table, if most cells of one column `fit` an image. A higher fit is better.

    Columns are called 1, 2 and so on, but for those that it can tell and that are not `chosen`.
    A file of more than `max_rows` is passed over.
    """
    start = [text for _, text in islice(_lines(path, name), SAMPLED)]
    by_words: list[Splitter] = [partial(_cells, separator=" "), _around_path]
    splitters: list[Splitter] = [*(partial(_cells, separator=c) for c in SEPARATORS), *by_words]
    if not (guesses := [guess for each in splitters for guess in _guesses(start, each, fit)]):
        return None
    (_, _, width), splitter, file, first = max(guesses, key=lambda guess: guess.rank)
    # Above the first image may stand a title, a header, or the rows of images that are missing.
    above = [
        row for text in start[:first] if len(row := splitter(text)) >= width and all(row[:width])
    ]
    if above and width > 1 and not re.search(r"[\d.]", above[-1][file]):
        return None
    titles = 0 if above else first
    lines = list(islice(_lines(path, name), titles, max_rows and titles + max_rows + 1))
    if max_rows and len(lines) > max_rows:
        return None
    rows = [splitter(text) for _, text in lines]
    if splitter in by_words:
        rows = _with_whole_labels(rows, file + 1)
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = [str(column + 1) for column in range(width)]
    for role, column in _roles(rows, file, name).items():
        if chosen.get(role) not in header and header[column] not in chosen.values():
            header[column] = role
    cells_by_line = [(line, row) for (line, _), row in zip(lines, rows, strict=True)]
    return LoadedTable(path, name, "", header, 0, cells_by_line)


def mostly(truths: Sequence[object]) -> bool:
    """A few stray rows do not change what a column holds."""
    return bool(truths) and sum(map(bool, truths)) >= 0.8 * len(truths)


def _guesses(lines: list[str], splitter: Splitter, fit: Callable[[str], int]) -> Iterator[Guess]:
    """Each of the first four columns in which most cells name an image."""
    rows = [splitter(text) for text in lines]
    for column in range(min(4, max(map(len, rows), default=0))):
        cells = [row[column] if row[column:] else "" for row in rows]
        fits = list(map(fit, cells))
        if 2 * sum(map(bool, fits)) > len(rows):
            suffixes = sum(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells)
            first = next(row for row, fitting in enumerate(fits) if fitting)
            yield Guess((suffixes, sum(fits), len(rows[first])), splitter, column, first)


def _lines(path: Path, name: str) -> Iterator[tuple[int, str]]:
    with opened_text(path, name) as file:
        for line, text in enumerate(file, 1):
            if text.strip(f"{SEPARATORS} \r\n") and not text.startswith("#"):
                yield line, text.strip("\r\n ")


def _cells(text: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return [*map(cleaned, next(csv.reader([text], delimiter=separator, skipinitialspace=True)))]
    return [""]


def _around_path(text: str) -> list[str]:
    """Words, of which the first is a path that may have spaces in it."""
    words = _cells(text, " ")
    end = next((n for n, word in enumerate(words, 1) if word.lower().endswith(IMAGE_SUFFIXES)), 1)
    return [" ".join(words[:end]), *words[end:]]


def _with_whole_labels(rows: Rows, start: int) -> Rows:
    """Between spaces, `golden retriever` is one label, while `3 1 2` are three columns."""
    last = int(mostly([row[start:] and split_named(row[-1]) for row in rows]))
    labels = [row[start : len(row) - last] for row in rows]
    uneven = len({len(words) for words in labels if words}) > 1
    if all(_is_number(word) for words in labels for word in words[0 if uneven else 1 :]):
        return rows
    pairs = zip(rows, labels, strict=True)
    return [[*row[:start], " ".join(words), *row[len(row) - last :]] for row, words in pairs]


def _roles(rows: Rows, file: int, name: str) -> dict[str, int]:
    """Which columns hold the file, and perhaps an id, the split and the label."""
    roles, left = {"file": file}, {}
    # The label follows the file, or else stands just before it.
    for column in [*range(file + 1, len(rows[0])), *reversed(range(file))]:
        if not (values := {row[column] for row in rows} - {""}):
            continue
        splits = {value for value in values if split_named(value)}
        if mostly([row[column] in splits for row in rows if row[column]]):
            roles.setdefault("split", column)
        elif column == 0 and len(values) == len(rows):
            roles["id"] = column
        else:
            left[column] = values
    if not left:
        return roles
    (column, values), base_name = next(iter(left.items())), name.rpartition("/")[2]
    says_labels = re.search(LABEL_WORDS, base_name)
    named = [split for word in re.split(r"[\W_]", base_name) if (split := split_mentioned(word))]
    if re.search(SPLIT_WORDS, base_name) and len(named) != 1 and not says_labels:
        # In `train_test_split.txt`, 1 says yes to the first split that is named.
        return roles | ({f"is_{named[0]}": column} if named and values == {"0", "1"} else {})
    # Measurements, captions and boxes are no labels.
    measured = any(_is_number(value) and float(value) % 1 for value in values)
    like_labels = len(values) < len(rows) and (says_labels or len(left) == 1)
    return roles | ({"label": column} if not measured and (like_labels or named) else {})


def _is_number(word: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", word))
