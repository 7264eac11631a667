"""JSON and JSON Lines files, plain or gzipped, with a message for whatever is wrong in them."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from stepwell.errors import InputError

JSON_SUFFIXES = (".json", ".json.gz", ".jsonl", ".jsonl.gz", ".ndjson")
ObjectHook = Callable[[dict[str, Any]], Any] | None


def is_json_lines(name: str) -> bool:
    return bool(re.search(r"(?i)\.(jsonl|ndjson)(\.gz)?$", name))


def json_value(path: Path, name: str, object_hook: ObjectHook = None) -> Any:
    with opened_json(path, name) as file:
        return _parsed(file.read(), name, 1, object_hook)


def json_lines(path: Path, name: str, object_hook: ObjectHook = None) -> Iterator[tuple[int, Any]]:
    """The number and the value of each line that is not empty."""
    with opened_json(path, name) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield number, _parsed(line.rstrip(), name, number, object_hook)


@contextmanager
def opened_json(path: Path, name: str) -> Iterator[TextIO]:
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {error}.") from error


def _parsed(text: str, name: str, line: int, object_hook: ObjectHook) -> Any:
    try:
        return json.loads(text, object_hook=object_hook)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}"
        raise InputError(f"{name}, {where}: it is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{name} is nested too deeply, or holds too long a number.") from error
