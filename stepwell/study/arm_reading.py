"""A study document's `arms`, and the `[arm.<name>]` tables that define arms of its own."""

import re
from collections.abc import Mapping
from typing import Any

from stepwell.errors import InputError, suggest
from stepwell.study.about import SAMPLES, Setting
from stepwell.study.arms import (
    ARMS,
    DEFAULT_ARMS,
    DEFAULT_TASK_ARMS,
    LOGGED,
    TASK_ARMS,
    Arm,
    order_of,
)
from stepwell.study.orders import orders_meant
from stepwell.study.subjects import NAMES, arms_for, catalogue_for
from stepwell.study.task_settings import Tasks
from stepwell.study.values import as_list, distinct, lowered_keys, noting, read_value

NAME = re.compile(r"(?!\d+$)[^\W_][\w.-]{0,39}")
Grid = Mapping[str, list[Any]]


def read_arms(
    given: Mapping[str, Any], grid: Grid, mistakes: dict[str, str], subject: str
) -> tuple[list[str], dict[str, Arm]]:
    """All arms' names in order, and those that the document defines."""
    tables: dict[str, Any] = {}
    with noting(mistakes, "arm"):
        tables = _table(given.get("arm", {}), "[arm.<name>]")
    own: dict[str, Arm] = {}
    names: list[str] = []
    for name, table in tables.items():
        with noting(mistakes, f"arm.{name}"):
            own[name] = _own_arm(name, _table(table, f"[arm.{name}]"), subject)
    if not (counts := _bin_counts(grid)):
        return names, own
    with noting(mistakes, "arms"):
        listed = given.get("arms", [*(DEFAULT_ARMS if subject == SAMPLES else DEFAULT_TASK_ARMS)])
        listed = [] if listed == [] and tables else as_list(listed)
        for item in distinct([str(item).strip().lower() for item in listed]):
            names += [item] if item in tables else orders_meant(item, counts)
        names = list(dict.fromkeys([*names, *tables]))
        for name in names:
            if name not in tables:
                _check_stages(Arm(name, name), grid, mistakes, subject)
    for name, arm in own.items():
        with noting(mistakes, f"arm.{name}"):
            _check_stages(arm, grid, mistakes, subject)
            others = [other for other in names if other != name]
            if arm.against and arm.against not in others and "arms" not in mistakes:
                hint = suggest(arm.against, others)
                raise InputError(f"“{arm.against}” is not another arm of this study. {hint}")
    return names, own


def _own_arm(name: str, table: dict[str, Any], subject: str) -> Arm:
    if name in ARMS | TASK_ARMS or not NAME.fullmatch(name):
        raise InputError(
            "An arm of your own needs a name that is not a built-in arm's or a number: up to 40 "
            "letters, digits, dots and dashes."
        )
    like, against = (str(table.pop(key, "")).strip().lower() for key in ("like", "against"))
    if not like:
        raise InputError("Say which arm it is like, such as “curriculum”.")
    paths: dict[str, Any] = {}
    for key, value in table.items():
        inner = lowered_keys(value) if isinstance(value, Mapping) else {"": value}
        paths |= {f"{key}.{name}".rstrip("."): each for name, each in inner.items()}
    catalogue = catalogue_for(subject).items()
    known = {f"{s}.{n}": each for s, own in catalogue if s != "data" for n, each in own.items()}
    changes = {path: _change(path, value, known) for path, value in paths.items()}
    if like == LOGGED and {*changes} - {"student.epochs"}:
        raise InputError("An arm that is trained elsewhere takes only student.epochs.")
    return Arm(name, like, changes, against or None)


def _change(path: str, value: Any, known: Mapping[str, Setting]) -> Any:
    if path.startswith("data."):
        raise InputError(f"All arms share their data. Make a grid of {path} instead.")
    if path not in known:
        whole = [f"“{each}”" for each in known if each.endswith(f".{path}")]
        hint = f"Write {' or '.join(whole)}." if whole else suggest(path, known)
        raise InputError(f"“{path}” is not a setting. {hint}")
    if isinstance(value, list):
        raise InputError(f"{path}: an arm takes one value.")
    try:
        return read_value(known[path], value)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _check_stages(arm: Arm, grid: Grid, mistakes: dict[str, str], subject: str) -> None:
    def values(path: str) -> list[Any]:
        return [arm.changes[path]] if path in arm.changes else grid.get(path, [])

    if arm.like in ARMS | TASK_ARMS and arm.like not in arms_for(subject):
        raise InputError(f"“{arm.like}” is no arm of a study that orders {NAMES[subject]}.")
    counts = _bin_counts({**grid, **{path: [value] for path, value in arm.changes.items()}})
    for bins in counts:
        order_of(arm.like, bins)
    if subject != SAMPLES or arm.like == LOGGED:
        return
    staged = arm.is_paced and "stages" in values("curriculum.pacing")
    bins, restarts = max(counts), "stage-cosine" in values("student.lr_schedule")
    if (staged or restarts) and min(values("student.epochs"), default=bins) < bins:
        own = {"student.epochs", "curriculum.bins"} & {*arm.changes}
        field = f"arm.{arm.name}" if own else "student.epochs"
        mistakes[field] = f"{bins} stages need at least {bins} epochs."


def _bin_counts(grid: Grid) -> list[int]:
    groups = {Tasks(groups=text).group_count for text in grid.get("tasks.groups", [])}
    return grid.get("curriculum.bins") or sorted(groups)


def _table(given: Any, written: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"This must be a table, written {written}.")
    return lowered_keys(given)
