"""A few more samples in each epoch, by a pacing function (Wu et al., ICLR 2021)."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from stepwell import plugins
from stepwell.curriculum import bins
from stepwell.curriculum.ramps import RAMPS, Ramp, ramped
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError
from stepwell.methods.stages import Stages


@dataclass(frozen=True)
class Ramped(Stages):
    key = "pacing"
    pacing: str
    start: float
    ramp: float

    @property
    def min_epochs(self) -> int:
        return 1

    @property
    def shared_steps(self) -> tuple[int, ...]:
        return ()

    def describe(self) -> dict[str, Any]:
        pacing = f"{self.pacing}, from {self.start:g} over {self.ramp:g}"
        return super().describe() | {"pacing": pacing}

    def planned_sizes(self, epochs: int) -> list[int]:
        return ramped(ramp_named(self.pacing), self.start, self.ramp, epochs, len(self.run.labels))

    @cached_property
    def arrivals(self) -> Ints:
        ranks, groups, count = self.ranks, self.groups, len(self.order)
        # A ramp stops inside bins, so the order within one counts: hardest first, if the bins are.
        within = -ranks if self.order == tuple(range(count, 0, -1)) else ranks
        stage = np.argsort(self.order)[bins.cut(ranks, groups, count) - 1]
        return bins.interleaved(bins.ranks_of(stage * 2 * len(ranks) + within), groups)


def ramp_named(name: str) -> Ramp:
    if not plugins.is_plugin(name):
        return RAMPS[name]
    function = plugins.function_of(plugins.PACINGS, name)

    def share(progress: float, start: float) -> float:
        if not (
            isinstance(found := function(progress, start), Real)
            and 0 <= round(float(found), 9) <= 1
        ):
            raise InputError(f"“{name}” gave {found!r} at {progress:g}, not a share from 0 to 1.")
        return float(found)

    return Ramp(share, name)
