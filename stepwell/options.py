"""How a setting of a study, or an option of a method, is declared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from stepwell.plugins import Plugin, installed


@dataclass(frozen=True)
class About:
    """How a setting is shown and which values it takes."""

    label: str
    help: str
    choices: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, float] = field(default_factory=dict)
    """Pydantic's `gt`, `ge`, `lt` and `le`."""
    advanced: bool = False
    kinds: tuple[str, ...] = ()
    """The kinds of teacher that the setting applies to; empty for all."""
    open: bool = False
    """The choices are suggestions, and other values are allowed."""
    plugins: str = ""
    """The group of entry points that adds to the choices."""

    @property
    def added(self) -> dict[str, Plugin]:
        found = installed(self.plugins) if self.plugins else {}
        return {name: plugin for name, plugin in found.items() if name not in self.choices}

    @property
    def offered(self) -> dict[str, str]:
        return {**self.choices, **{name: plugin.about for name, plugin in self.added.items()}}


def setting(
    default: Any,
    label: str,
    help: str,
    choices: Mapping[str, str] | None = None,
    *,
    advanced: bool = False,
    kinds: tuple[str, ...] = (),
    open: bool = False,
    plugins: str = "",
    **bounds: float,
) -> Any:
    """A dataclass field with its `About`. The bounds are `gt`, `ge`, `lt` and `le`."""
    about = About(label, help, choices or {}, bounds, advanced, kinds, open, plugins)
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True)
class Setting:
    name: str
    type: Any
    default: Any
    about: About


def off_default(settings: Any) -> dict[str, Any]:
    """A dataclass's values less those at their default, so that a new setting keeps old keys."""
    values = {f: getattr(settings, f.name) for f in fields(settings)}
    return {f.name: value for f, value in values.items() if value != f.default}
