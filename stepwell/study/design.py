"""A study's design: its arms and seeds, and a grid of settings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from stepwell.study.arms import Arm
from stepwell.study.settings import SECTIONS, Curriculum, Data, Student, Teacher


@dataclass(frozen=True)
class Cell:
    """One point of the grid. Arms are compared within a cell."""

    variant: dict[str, Any]
    """The settings that differ between cells, such as {"student.model": "vgg16"}."""
    teacher: Teacher
    student: Student
    curriculum: Curriculum
    data: Data = field(default_factory=Data)

    @property
    def label(self) -> str:
        shown = {path: f"{v:g}" if isinstance(v, float) else v for path, v in self.variant.items()}
        return ", ".join(f"{path} = {value}" for path, value in shown.items())

    def under(self, arm: Arm) -> "Cell":
        """The settings that an arm trains with."""
        changes = by_section(arm.changes).items()
        return replace(self, **{name: replace(getattr(self, name), **own) for name, own in changes})

    def settings(self) -> dict[str, Any]:
        """By `section.name`."""
        sections = ((section, vars(getattr(self, section))) for section in SECTIONS)
        return {f"{section}.{name}": own[name] for section, own in sections for name in own}


@dataclass(frozen=True)
class Design:
    name: str
    dataset: str
    seeds: list[int]
    arms: list[str]
    grid: dict[str, list[Any]]
    """Every setting as `section.name`, with the one or more values that it takes."""
    needs_gpu: bool = False
    own_arms: dict[str, Arm] = field(default_factory=dict)
    """Those of `arms` that the study defines itself."""
    view: str = "results"
    recorded: dict[str, Any] = field(default_factory=dict, compare=False)
    """The data's hash and the versions that an exported study ran with."""

    def arm(self, name: str) -> Arm:
        return self.own_arms.get(name) or Arm(name, name)

    @property
    def run_count(self) -> int:
        return prod(map(len, self.grid.values())) * len(self.arms) * len(self.seeds)

    def cells(self) -> Iterator[Cell]:
        for values in product(*self.grid.values()):
            chosen = dict(zip(self.grid, values, strict=True))
            variant = {path: value for path, value in chosen.items() if len(self.grid[path]) > 1}
            sections = by_section(chosen)
            yield Cell(variant, **{name: kind(**sections[name]) for name, kind in SECTIONS.items()})

    def document(self) -> dict[str, Any]:
        """The design in the shape of a study file, with every setting spelled out."""
        settings = {path: v[0] if len(v) == 1 else v for path, v in self.grid.items()}
        top: dict[str, Any] = {k: getattr(self, k) for k in ("name", "dataset", "seeds", "arms")}
        own = {
            name: {"like": arm.like}
            | ({"against": arm.against} if arm.against else {})
            | by_section(arm.changes)
            for name, arm in self.own_arms.items()
        }
        top |= {"needs_gpu": self.needs_gpu, "view": self.view}
        return top | by_section(settings) | ({"arm": own} if own else {})


def by_section(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for path, value in settings.items():
        section, name = path.split(".")
        sections.setdefault(section, {})[name] = value
    return sections
