"""One more bin at each stage (Kommalage et al., arXiv:2606.17706)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from stepwell.curriculum import bins, pacing
from stepwell.curriculum.types import Ints
from stepwell.methods.base import Rule


@dataclass(frozen=True, kw_only=True)
class Ranked(Rule):
    """A rule that follows the teacher's ranking of the samples, or a random one."""

    flat = True
    random_bins: bool = False
    balance: str = "global"

    @property
    def needs_scores(self) -> bool:
        return not self.random_bins

    @property
    def groups(self) -> Ints:
        return bins.groups_for(self.run.labels, self.balance)

    @property
    def ranks(self) -> Ints:
        if self.random_bins:
            return self.run.streams.permutation(len(self.run.labels), "bins")
        return self.run.scores["rank"]


@dataclass(frozen=True)
class Stages(Ranked):
    key = "order"
    order: tuple[int, ...]

    @property
    def min_epochs(self) -> int:
        return len(self.order)

    @property
    def shared_steps(self) -> tuple[int, ...]:
        return () if self.random_bins else self.order

    def without_order(self) -> Self:
        return replace(self, order=())

    def stages(self, epochs: int) -> list[range]:
        return pacing.stage_epochs(epochs, len(self.order))

    def describe(self) -> dict[str, Any]:
        order = "bins " + " ".join(map(str, self.order))
        samples = f"{len(self.order)} random bins" if self.random_bins else order
        return {"samples": samples, "pacing": "stages", "balance": self.balance}

    def planned_sizes(self, epochs: int) -> list[int]:
        sizes = bins.bin_sizes(self.groups, len(self.order))
        return pacing.samples_in_use(sizes, self.order, epochs)

    def in_use(self, epoch: int) -> Ints:
        return self.arrivals[: self._sizes[epoch]]

    @cached_property
    def arrivals(self) -> Ints:
        """All samples, in the order in which they come into use."""
        return pacing.arrival_order(bins.cut(self.ranks, self.groups, len(self.order)), self.order)

    @cached_property
    def _sizes(self) -> list[int]:
        return self.planned_sizes(self.run.epochs)
