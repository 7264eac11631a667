"""The column of a table that says which split each row is in, for images and texts alike."""

import re
from collections.abc import Callable, Collection
from itertools import islice

from stepwell.arrays.importing import split_mentioned, split_named
from stepwell.tables import Table, plain, whole_number
from stepwell.worker.importers.headerless import mostly
from stepwell.worker.importers.source import Context

SplitReader = Callable[[list[str]], tuple[str | None, str]]
"""Gives a row's split, which is None if it cannot be read, and the cell that says so."""


def split_reader(
    table: Table, used: Collection[int | None], context: Context, notes: list[str]
) -> SplitReader:
    """By a flag such as `is_test`, a column's usual name, or what a column not `used` holds."""
    column = context.find_column(table.header, "split", table.name)
    spare = [n for n in range(len(table.header)) if n not in used]
    flags = [n for n in spare if flag_split(table.header[n]) and column in (None, n)]
    if flags and any(as_flag(cells[flags[0]]) for _, cells in table.rows()):
        flag, yes = flags[0], flag_split(table.header[flags[0]])
        splits = {True: yes, False: "test" if yes == "train" else "train", None: None}
        notes.append(
            f"In column {flag + 1} of {table.name}, 1 is read as {yes} and 0 as {splits[False]}."
        )
        return lambda cells: (splits[as_flag(cells[flag])], cells[flag])
    # A column such as `dataset` counts only if it holds the names of splits.
    if column is not None and any(split_named(cells[column]) for _, cells in table.rows()):
        return lambda cells: (split_named(cells[column]), cells[column])
    if column is not None and (first := next(table.rows(), None)):
        name = table.header[column]
        if plain(name) == "split" or "split" in context.columns_found:
            raise table.error(
                first[0], f"the split “{first[1][column]}” is not train, test or val."
            )
        notes.append(f"{table.name}: the column “{name}” names no splits; it is not used.")
    found = next((n for n in spare if _holds_splits(table, n)), None)
    if found is None:
        return lambda _: ("", "")
    notes.append(f"{table.name}: the column “{table.header[found]}” is taken for the split.")
    return lambda cells: (_split_word(cells[found]), cells[found])


def _holds_splits(table: Table, column: int) -> bool:
    """Its cells name more than one split. A stray row, such as a total, does not hide that."""
    start = [_split_word(cells[column]) is not None for _, cells in islice(table.rows(), 100)]
    if not mostly(start):
        return False
    return len({split_mentioned(cells[column]) for _, cells in table.rows()} - {None}) > 1


def _split_word(cell: str) -> str | None:
    """`train` for `Training`. A word such as `PublicTest` names a split of its own."""
    is_word = re.fullmatch(r"[A-Za-z_]+", cell) and split_mentioned(cell)
    return split_named(cell) or (cell if is_word else None)


def as_flag(cell: str) -> bool | None:
    number = {"true": 1, "false": 0}.get(cell.casefold(), whole_number(cell))
    return bool(number) if number in (0, 1) else None


def flag_split(column: str) -> str | None:
    """The split of a column such as `is_valid` or `is_training_image`."""
    return split_named(plain(column)[2:]) if plain(column).startswith("is") else None
