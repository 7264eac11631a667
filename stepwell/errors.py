"""Errors that are the user's to fix. They are shown as one message, never as a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(Exception):
    """A file, setting or request that cannot be used. The message says why."""


class NotFoundError(InputError):
    """Something was asked for that does not exist."""


class RefusedError(InputError):
    """The asker is unknown (401), may not do that (403), or has tried too often (429)."""

    def __init__(self, message: str, status: int = 403) -> None:
        self.status = status
        super().__init__(message)


class StorageError(OSError):
    """A bucket cannot be reached, or refuses."""


class FieldError(InputError):
    """Mistakes in named fields, so that a form can show each one beside its input."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.fields = dict(fields)
        super().__init__("\n".join(f"{name}: {message}" for name, message in fields.items()))


def suggest(given: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them when none is near."""
    names = list(valid)
    if near := get_close_matches(given, names, n=1):
        return f"Did you mean “{near[0]}”?"
    return f"Choose from: {', '.join(names)}." if names else ""
