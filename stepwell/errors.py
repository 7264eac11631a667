"""Errors that are the user's to fix. They are shown as one message, never as a traceback."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from itertools import islice

# A message quotes what it was given, which may be of any size.
MOST_FIELDS = 20
LONGEST_FIELD, LONGEST_REASON, LONGEST_MESSAGE = 100, 500, 4000


class InputError(Exception):
    """A file, setting or request that cannot be used. The message says why."""

    def __init__(self, message: str) -> None:
        super().__init__(shortened(message, LONGEST_MESSAGE))


class NotFoundError(InputError):
    """Something was asked for that does not exist."""


class RefusedError(InputError):
    """The user is unknown (401), may not do that (403), or has tried too often (429)."""

    def __init__(self, message: str, status: int = 403) -> None:
        self.status = status
        super().__init__(message)


class StorageError(OSError):
    """A bucket cannot be reached, or refuses."""


class FieldError(InputError):
    """Mistakes in named fields, so that a form can show each one beside its input.

    Its text names each field by its key, as a study file or a JSON body does.
    """

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.fields = {
            shortened(name, LONGEST_FIELD): shortened(reason, LONGEST_REASON)
            for name, reason in islice(fields.items(), MOST_FIELDS)
        }
        self._left_out = max(0, len(fields) - MOST_FIELDS)
        super().__init__(self.worded(str))

    def worded(self, name_of: Callable[[str], str]) -> str:
        """Its text with each field under another name, such as its label or its flag, or none."""
        pairs = ((name_of(field), reason) for field, reason in self.fields.items())
        lines = [f"{name}: {reason}" if name else reason for name, reason in pairs]
        return "\n".join(lines + [f"And {self._left_out:,} more."] * bool(self._left_out))


def shortened(text: str, most: int) -> str:
    """Without its middle if it is longer than `most`, and safe to write as UTF-8."""
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"
    return text.encode(errors="backslashreplace").decode()


def suggest(given: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or all of them when none is near."""
    names = list(valid)
    if near := get_close_matches(given, names, n=1):
        return f"Did you mean “{near[0]}”?"
    return f"Choose from: {', '.join(names)}." if names else ""
