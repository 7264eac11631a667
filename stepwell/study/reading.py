"""From a study file, a form or JSON to a Design, with every mistake named by its field."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from stepwell.errors import FieldError, InputError, suggest
from stepwell.study.about import SAMPLES, About, Setting
from stepwell.study.arm_reading import read_arms
from stepwell.study.design import Design
from stepwell.study.settings import CATALOGUE, MAX_SEED
from stepwell.study.subjects import NAMES, catalogue_for, subject_of
from stepwell.study.values import (
    DEEPEST,
    TOO_DEEP,
    TOO_LARGE,
    as_list,
    check_bounded,
    clean_name,
    distinct,
    lowered_keys,
    noting,
    read_value,
    read_values,
)

SEED = Setting("seeds", int, 0, About("Seeds", "", bounds={"ge": 0, "le": MAX_SEED}))
NEEDS_GPU = Setting("needs_gpu", bool, False, About("Needs a GPU", ""))
VIEWS = {
    "results": "Results",
    "efficiency": "Data efficiency",
    "orders": "Orders",
    "tasks": "Tasks",
}
VIEW = Setting("view", str, "results", About("Opens on", "", VIEWS))
TOP_LEVEL = ("name", "dataset", "seeds", "arms", "needs_gpu", "view", "arm", "recorded", *CATALOGUE)
DEFAULT_SEEDS = [0, 1, 2]
DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{5 * DEEPEST}}}""")
"""The time that tomllib takes over a dotted key grows as the square of its parts."""


def read_study_file(path: Path) -> Design:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return read_design(parse_study_file(content, path))


def parse_study_file(content: bytes, path: PurePath) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig")
        if DEEP_KEY.search(text):
            raise RecursionError
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except (RecursionError, ValueError) as error:
        reason = TOO_DEEP if isinstance(error, RecursionError) else TOO_LARGE
        raise InputError(f"{path} is not a study file. {reason}") from error
    return {"name": path.stem} | lowered_keys(document)


def read_design(document: Mapping[str, Any]) -> Design:
    """Check a document shaped like a study file. Numbers may come as text, as from a form."""
    mistakes: dict[str, str] = {}
    given = lowered_keys(document)
    for key, value in given.items():
        with noting(mistakes, key):
            check_bounded(value)
    if mistakes:
        raise FieldError(mistakes)
    for key in [key for key in given if key not in TOP_LEVEL]:
        homes = [f"[{section}]" for section, settings in CATALOGUE.items() if key in settings]
        hint = f"It belongs under {' or '.join(homes)}." if homes else suggest(key, TOP_LEVEL)
        mistakes[key] = f"There is no such setting here. {hint}"

    top: dict[str, Any] = {}
    for key in ("name", "dataset"):
        with noting(mistakes, key):
            top[key] = clean_name(given.get(key, ""))
    with noting(mistakes, "seeds"):
        top["seeds"] = read_seeds(given.get("seeds", DEFAULT_SEEDS))
    for setting in (NEEDS_GPU, VIEW):
        with noting(mistakes, setting.name):
            top[setting.name] = read_value(setting, given.get(setting.name, setting.default))
    with noting(mistakes, "recorded"):
        top["recorded"] = _recorded(given.get("recorded", {}))

    subject = top["subject"] = subject_of(given)
    grid = read_grid(given, mistakes, subject)
    top["arms"], top["own_arms"] = read_arms(given, grid, mistakes, subject)
    if mistakes:
        raise FieldError(mistakes)
    return Design(**top, grid=grid)


def read_grid(
    given: Mapping[str, Any], mistakes: dict[str, str], subject: str = SAMPLES
) -> dict[str, list[Any]]:
    """The values of every setting, adding to `mistakes` those that cannot be used."""
    grid = {}
    for section in CATALOGUE:
        table, settings = given.get(section, {}), catalogue_for(subject).get(section, {})
        if not isinstance(table, Mapping):
            mistakes[section] = f"This must be a table of settings, written [{section}]."
            continue
        with noting(mistakes, section):
            check_bounded(table)
            table = lowered_keys(table)
        if section in mistakes:
            continue
        for key in [key for key in table if key not in settings]:
            hint = "It belongs above the first table." if key in TOP_LEVEL else None
            if key in CATALOGUE[section]:
                hint = f"It does not apply to a study that orders {NAMES[subject]}."
            mistakes[f"{section}.{key}"] = (
                f"There is no such setting here. {hint or suggest(key, settings)}"
            )
        for name, setting in settings.items():
            with noting(mistakes, f"{section}.{name}"):
                grid[f"{section}.{name}"] = (
                    read_values(setting, table[name]) if name in table else [setting.default]
                )
    return grid


def read_seeds(given: Any) -> list[int]:
    if not isinstance(given, list):
        raise InputError("List the seeds themselves, such as [0, 1, 2].")
    return distinct([read_value(SEED, seed) for seed in as_list(given)])


def _recorded(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError("This must be a table, written [recorded].")
    return lowered_keys(given)
