"""A study document's `arms`, and the `[arm.<name>]` tables that define arms of its own."""

import re
from collections.abc import Mapping
from typing import Any

from stepwell.errors import InputError, suggest
from stepwell.study.arms import ARMS, DEFAULT_ARMS, Arm, order_of
from stepwell.study.orders import orders_meant
from stepwell.study.settings import CATALOGUE
from stepwell.study.values import as_list, distinct, lowered_keys, noting, read_value

NAME = re.compile(r"(?!\d+$)[^\W_][\w.-]{0,39}")
CHANGEABLE = {
    f"{section}.{name}": setting
    for section in ("teacher", "student", "curriculum")
    for name, setting in CATALOGUE[section].items()
}
Grid = Mapping[str, list[Any]]


def read_arms(
    given: Mapping[str, Any], grid: Grid, mistakes: dict[str, str]
) -> tuple[list[str], dict[str, Arm]]:
    """All arms' names in order, and those that the document defines."""
    tables: dict[str, Any] = {}
    with noting(mistakes, "arm"):
        tables = _table(given.get("arm", {}), "[arm.<name>]")
    own: dict[str, Arm] = {}
    names: list[str] = []
    for name, table in tables.items():
        with noting(mistakes, f"arm.{name}"):
            own[name] = _own_arm(name, _table(table, f"[arm.{name}]"))
    if "curriculum.bins" not in grid:
        return names, own
    with noting(mistakes, "arms"):
        listed = given.get("arms", [*DEFAULT_ARMS])
        listed = [] if listed == [] and tables else as_list(listed)
        for item in distinct([str(item).strip().lower() for item in listed]):
            names += [item] if item in tables else orders_meant(item, grid["curriculum.bins"])
        names = list(dict.fromkeys([*names, *tables]))
        for name in names:
            if name not in tables:
                _check_stages(Arm(name, name), grid, mistakes)
    for name, arm in own.items():
        with noting(mistakes, f"arm.{name}"):
            _check_stages(arm, grid, mistakes)
            others = [other for other in names if other != name]
            if arm.against and arm.against not in others and "arms" not in mistakes:
                hint = suggest(arm.against, others)
                raise InputError(f"“{arm.against}” is not another arm of this study. {hint}")
    return names, own


def _own_arm(name: str, table: dict[str, Any]) -> Arm:
    if name in ARMS or not NAME.fullmatch(name):
        raise InputError(
            "An arm of your own needs a name that is not a built-in arm's or a number: up to 40 "
            "letters, digits, dots and dashes."
        )
    like, against = (str(table.pop(key, "")).strip().lower() for key in ("like", "against"))
    if not like:
        raise InputError('Say which arm it is like, such as like = "curriculum".')
    paths: dict[str, Any] = {}
    for key, value in table.items():
        inner = lowered_keys(value) if isinstance(value, Mapping) else {"": value}
        paths |= {f"{key}.{name}".rstrip("."): each for name, each in inner.items()}
    changes = {path: _change(path, value) for path, value in paths.items()}
    return Arm(name, like, changes, against or None)


def _change(path: str, value: Any) -> Any:
    if path.startswith("data."):
        raise InputError(f"All arms share their data. Make a grid of {path} instead.")
    if path not in CHANGEABLE:
        whole = [f"“{each}”" for each in CHANGEABLE if each.endswith(f".{path}")]
        hint = f"Write {' or '.join(whole)}." if whole else suggest(path, CHANGEABLE)
        raise InputError(f"“{path}” is not a setting. {hint}")
    if isinstance(value, list):
        raise InputError(f"{path}: an arm takes one value.")
    try:
        return read_value(CHANGEABLE[path], value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_stages(arm: Arm, grid: Grid, mistakes: dict[str, str]) -> None:
    def values(path: str) -> list[Any]:
        return [arm.changes[path]] if path in arm.changes else grid.get(path, [])

    for bins in values("curriculum.bins"):
        order_of(arm.like, bins)
    staged = arm.is_paced and "stages" in values("curriculum.pacing")
    bins = max(values("curriculum.bins"))
    restarts = "stage-cosine" in values("student.lr_schedule")
    if (staged or restarts) and min(values("student.epochs"), default=bins) < bins:
        own = {"student.epochs", "curriculum.bins"} & {*arm.changes}
        field = f"arm.{arm.name}" if own else "student.epochs"
        mistakes[field] = f"{bins} stages need at least {bins} epochs."


def _table(given: Any, written: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"This must be a table, written {written}.")
    return lowered_keys(given)
