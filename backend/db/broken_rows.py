"""One row that cannot be shown must not take its whole list with it."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from stepwell.errors import StorageError

Row = TypeVar("Row")
Shown = TypeVar("Shown")
logger = logging.getLogger(__name__)


def intact(
    rows: Iterable[Row], show: Callable[[Row], Shown], instead: Callable[[Row], Shown] | None = None
) -> list[Shown]:
    """A row for which `show` fails is logged, and is left out unless `instead` can show it."""
    shown = []
    for row in rows:
        try:
            shown.append(show(row))
        except (DBAPIError, StorageError):
            raise
        except Exception as error:
            logger.warning(
                "%s %s is damaged: %r", type(row).__name__, getattr(row, "id", ""), error
            )
            shown += [instead(row)] if instead else []
    return shown
