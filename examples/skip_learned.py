"""An example of a method: each epoch skips the samples whose loss was lowest in the last one.

To try it, copy this file to `stepwell/methods/`, and add "skip_learned" to `MODULES` there.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from stepwell.curriculum.types import Array, Ints
from stepwell.methods.base import Method, Rule
from stepwell.options import setting


@dataclass(frozen=True)
class SkipLearned(Rule):
    key = "skip-learned"
    share: float = setting(0.25, "Share skipped", "In each epoch but the first.", ge=0, le=0.5)

    @property
    def observes(self) -> Literal["training"]:
        return "training"

    @cached_property
    def state(self) -> dict[str, Array]:
        return {"losses": np.full(len(self.run.labels), np.inf)}

    def planned_sizes(self, epochs: int) -> list[int]:
        return [len(self.run.labels) - self._skipped(epoch) for epoch in range(epochs)]

    def in_use(self, epoch: int) -> Ints:
        return np.argsort(self.state["losses"], kind="stable")[self._skipped(epoch) :]

    def observe(self, epoch: int, samples: Ints, losses: Array) -> None:
        # A skipped sample has no loss, so it comes back in the next epoch.
        self.state["losses"][:] = np.inf
        self.state["losses"][samples] = losses

    def _skipped(self, epoch: int) -> int:
        return int(self.share * len(self.run.labels)) if epoch else 0


METHODS = [
    Method(
        name="skip-learned",
        about="Each epoch skips the samples whose loss was lowest in the last one.",
        phrase="all but the samples with the lowest loss in the epoch before",
        options=SkipLearned,
    )
]
