"""Presets are study files without a dataset. A file's first comment line describes it."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Preset:
    about: str
    document: dict[str, Any]


@cache
def presets() -> dict[str, Preset]:
    """By name, in the order of the number that each file's name starts with."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        text = path.read_text(encoding="utf-8")
        about = text.partition("\n")[0].removeprefix("# ")
        found[path.stem.partition("-")[2]] = Preset(about, tomllib.loads(text))
    return found
