"""Arms: the named ones, and any order of the bins written as digits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from stepwell.errors import FieldError, InputError, suggest

BEFORE_REVIEW = "before-review"
ARMS = {
    "baseline": "All the data from the start.",
    "pacing": "Random bins, added one a stage: the control for the order.",
    "curriculum": "The easiest bin first.",
    "anti-curriculum": "The hardest bin first.",
    "keep-random": "A random share of the data only: the control for pruning.",
    "keep-easiest": "The easiest share only.",
    "keep-middle": "The middle share only.",
    "keep-hardest": "The hardest share only.",
    BEFORE_REVIEW: "The baseline, trained on the labels as they were before their review.",
}
DEFAULT_ARMS = ("baseline", "pacing", "curriculum", "anti-curriculum")
CONTROLS = ("baseline", "pacing")
UNPACED = ("baseline", BEFORE_REVIEW)
"""The arms that have all their data from the start."""
PRUNING = {"keep-random": 0.0, "keep-easiest": 0.0, "keep-middle": 0.5, "keep-hardest": 1.0}
"""Where in the ranking each keeps its share."""
RANDOM = ("pacing", "keep-random")
"""The arms that rank the samples by chance."""


@dataclass(frozen=True)
class Arm:
    """A built-in arm or an order, perhaps with other settings under a name of its own."""

    name: str
    like: str
    changes: dict[str, Any] = field(default_factory=dict)
    """By `section.name`."""
    against: str | None = None

    @property
    def is_paced(self) -> bool:
        return self.like not in (*UNPACED, *PRUNING)


@contextmanager
def blamed_on(arm: Arm) -> Iterator[None]:
    """A mistake that only an arm's own settings bring about is reported under that arm."""
    try:
        yield
    except FieldError as error:
        if not arm.changes:
            raise
        raise FieldError({f"arm.{arm.name}": str(error)}) from error


def order_of(arm: str, bins: int) -> tuple[int, ...]:
    """The bins that an arm adds, stage by stage. The baseline has one bin that holds everything."""
    ascending = tuple(range(1, bins + 1))
    named = {
        **dict.fromkeys((*UNPACED, *PRUNING), (1,)),
        "pacing": ascending,
        "curriculum": ascending,
        "anti-curriculum": ascending[::-1],
    }
    if arm in named:
        return named[arm]
    if not (arm.isascii() and arm.isdigit()):
        raise InputError(f"“{arm}” is not an arm or an order of bins. {suggest(arm, ARMS)}")
    if bins > 9:
        raise InputError(f"The order “{arm}” is written in digits, which needs at most 9 bins.")
    order = tuple(map(int, arm))
    if tuple(sorted(order)) != ascending:
        raise InputError(f"The order “{arm}” must use each of the bins 1 to {bins} once.")
    return order
