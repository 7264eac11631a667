"""Orders that begin alike train their first stages once: one is the trunk, the others branch."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from stepwell.study.jobs import JobSpec


class Branch(NamedTuple):
    trunk: str | None
    """The key of the run that trains its first epochs."""
    epochs: int
    cost: float
    """Of the epochs that are left."""


def branches(works: Iterable[JobSpec]) -> dict[str, Branch]:
    """By key. A run's trunk is the first earlier one that has its longest beginning."""
    first: dict[Hashable, str] = {}
    found = {}
    for work in works:
        found[work.key] = Branch(None, 0, work.cost)
        for stem in work.stems:
            if (trunk := first.setdefault(stem.identity, work.key)) != work.key:
                found[work.key] = Branch(trunk, stem.epochs, work.cost - stem.cost)
    return found
