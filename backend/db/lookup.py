"""Rows by id, for ids that come from a user."""

from collections.abc import Sequence
from typing import TypeVar, cast

from sqlalchemy import Executable
from sqlalchemy.orm import Session

from stepwell.backend.db.tables import Table
from stepwell.errors import NotFoundError

Row = TypeVar("Row", bound=Table)
LARGEST_ID = 2**31 - 1


def get(session: Session, table: type[Row], row_id: int) -> Row:
    row = session.get(table, row_id) if 0 < row_id <= LARGEST_ID else None
    if row is None:
        raise NotFoundError(f"There is no {table.__name__.lower()} {row_id}.")
    return row


def plain_rows(session: Session, table: type[Row], query: Executable) -> Sequence[Row]:
    """Read-only rows with the attributes that `query` selects, far cheaper than objects."""
    return cast(Sequence[Row], session.execute(query).all())
