"""A study's design: its arms and seeds, and a grid of settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from stepwell.study.settings import SECTIONS, Curriculum, Student, Teacher


@dataclass(frozen=True)
class Cell:
    """One point of the grid. Arms are compared within a cell."""

    variant: dict[str, Any]
    """The settings that differ between cells, such as {"student.model": "vgg16"}."""
    teacher: Teacher
    student: Student
    curriculum: Curriculum


@dataclass(frozen=True)
class Design:
    name: str
    dataset: str
    seeds: list[int]
    arms: list[str]
    grid: dict[str, list[Any]]
    """Every setting as `section.name`, with the one or more values that it takes."""
    needs_gpu: bool = False

    @property
    def run_count(self) -> int:
        return prod(map(len, self.grid.values())) * len(self.arms) * len(self.seeds)

    def cells(self) -> Iterator[Cell]:
        for values in product(*self.grid.values()):
            chosen = dict(zip(self.grid, values, strict=True))
            variant = {path: value for path, value in chosen.items() if len(self.grid[path]) > 1}
            sections = _by_section(chosen)
            yield Cell(variant, **{name: kind(**sections[name]) for name, kind in SECTIONS.items()})

    def document(self) -> dict[str, Any]:
        """The design in the shape of a study file, with every setting spelled out."""
        settings = {path: v[0] if len(v) == 1 else v for path, v in self.grid.items()}
        top = {"name": self.name, "dataset": self.dataset, "seeds": self.seeds, "arms": self.arms}
        return top | {"needs_gpu": self.needs_gpu} | _by_section(settings)


def _by_section(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for path, value in settings.items():
        section, name = path.split(".")
        sections[section][name] = value
    return sections
