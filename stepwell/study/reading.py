"""From a study file, a form or JSON to a Design, with every mistake named by its field."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from stepwell.errors import FieldError, InputError, suggest
from stepwell.study.arms import DEFAULT_ARMS, UNPACED, order_of
from stepwell.study.design import Design
from stepwell.study.models import TIMM, TIMM_NAME
from stepwell.study.settings import CATALOGUE, MAX_SEED, About, Setting

SEED = Setting("seeds", int, 0, About("Seeds", "", bounds={"ge": 0, "le": MAX_SEED}))
NEEDS_GPU = Setting("needs_gpu", bool, False, About("Needs a GPU", ""))
TOP_LEVEL = ("name", "dataset", "seeds", "arms", "needs_gpu", *CATALOGUE)
DEFAULT_SEEDS = [0, 1, 2]
LONGEST_NAME = 200


def read_study_file(path: Path) -> Design:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    return read_design({"name": path.stem} | _lowered(document))


def read_design(document: Mapping[str, Any]) -> Design:
    """Check a document shaped like a study file. Numbers may come as text, as from a form."""
    mistakes: dict[str, str] = {}
    given = _lowered(document)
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
    with noting(mistakes, "arms"):
        arms = _list(given.get("arms", [*DEFAULT_ARMS]))
        top["arms"] = _distinct([str(arm).strip().lower() for arm in arms])
    with noting(mistakes, "needs_gpu"):
        top["needs_gpu"] = _value(NEEDS_GPU, given.get("needs_gpu", False))

    grid = read_grid(given, mistakes)
    if "arms" in top and "curriculum.bins" in grid:
        _check_stages(top["arms"], grid, mistakes)
    if mistakes:
        raise FieldError(mistakes)
    return Design(**top, grid=grid)


def read_grid(given: Mapping[str, Any], mistakes: dict[str, str]) -> dict[str, list[Any]]:
    """The values of every setting, adding to `mistakes` those that cannot be used."""
    grid = {}
    for section, settings in CATALOGUE.items():
        table = given.get(section, {})
        if not isinstance(table, Mapping):
            mistakes[section] = f"This must be a table of settings, written [{section}]."
            continue
        with noting(mistakes, section):
            table = _lowered(table)
        if section in mistakes:
            continue
        for key in [key for key in table if key not in settings]:
            hint = "It belongs above the first table." if key in TOP_LEVEL else None
            mistakes[f"{section}.{key}"] = (
                f"There is no such setting here. {hint or suggest(key, settings)}"
            )
        for name, setting in settings.items():
            with noting(mistakes, f"{section}.{name}"):
                values = _list(table.get(name, setting.default))
                grid[f"{section}.{name}"] = _distinct([_value(setting, v) for v in values])
    return grid


def read_seeds(given: Any) -> list[int]:
    if not isinstance(given, list):
        raise InputError("List the seeds themselves, such as [0, 1, 2].")
    return _distinct([_value(SEED, seed) for seed in _list(given)])


def clean_name(given: Any) -> str:
    name = " ".join(str(given).split())
    if type(given) not in (str, int) or not name:
        raise InputError("Give one name, as text.")
    if len(name) > LONGEST_NAME or "\0" in name:
        raise InputError(f"A name has at most {LONGEST_NAME} printable characters.")
    return name


def _check_stages(arms: list[str], grid: dict[str, list[Any]], mistakes: dict[str, str]) -> None:
    with noting(mistakes, "arms"):
        for bins in grid["curriculum.bins"]:
            for arm in arms:
                order_of(arm, bins)
    staged = {*arms} - {*UNPACED} or "stage-cosine" in grid.get("student.lr_schedule", [])
    bins = max(grid["curriculum.bins"])
    if staged and min(grid.get("student.epochs", [bins])) < bins:
        mistakes["student.epochs"] = f"{bins} stages need at least {bins} epochs."


@contextmanager
def noting(mistakes: dict[str, str], path: str) -> Iterator[None]:
    """Record a mistake made inside the block under its field, and carry on."""
    try:
        yield
    except InputError as error:
        mistakes[path] = str(error)


def _value(setting: Setting, given: Any) -> Any:
    if choices := setting.about.choices:
        choice = str(given).strip().lower()
        if choice in choices or (setting.about.open and re.fullmatch(TIMM + TIMM_NAME, choice)):
            return choice
        other = " A pretrained model is written timm/<name>." if setting.about.open else ""
        raise InputError(f"“{given}” is not known. {suggest(choice, choices)}{other}")
    if setting.type is str:
        return "" if isinstance(given, str) and not given.strip() else clean_name(given)
    if isinstance(given, bool) and setting.type is not bool:
        raise InputError(f"“{str(given).lower()}” is not a number.")
    try:
        return _adapter(setting.type, tuple(setting.about.bounds.items())).validate_python(given)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].split(",")[0].replace("Input should", "must")
        raise InputError(f"“{given}” {reason}.") from error


@cache
def _adapter(kind: Any, bounds: tuple[tuple[str, Any], ...]) -> TypeAdapter[Any]:
    finite: dict[str, Any] = {"allow_inf_nan": False} if kind is float else {}
    return TypeAdapter(Annotated[kind, Field(**dict(bounds), **finite)])


def _list(given: Any) -> list[Any]:
    if given == []:
        raise InputError("Give at least one.")
    return given if isinstance(given, list) else [given]


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise InputError(f"“{value}” is listed twice.")
        seen.add(value)
    return values


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {str(key).strip().lower(): value for key, value in table.items()}
    _distinct([str(key).strip().lower() for key in table])
    return lowered
