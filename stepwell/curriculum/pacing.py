"""Which samples an arm trains on in each epoch, and at what learning rate. Epochs count from 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Ints


def stage_epochs(epochs: int, stages: int) -> list[range]:
    """The epochs of each stage. When they do not divide, lengths differ by at most one."""
    return [range(s * epochs // stages, (s + 1) * epochs // stages) for s in range(stages)]


def learning_rates(peak: float, epochs: int, restarts: int) -> list[float]:
    """peak/2 * (1 + cos(pi e/E)) for epoch e of each of `restarts` stretches of E epochs."""
    return [
        peak / 2 * (1 + math.cos(math.pi * epoch / len(stretch)))
        for stretch in stage_epochs(epochs, restarts)
        for epoch in range(len(stretch))
    ]


def samples_in_use(sizes: Sequence[int], order: Sequence[int], epochs: int) -> list[int]:
    """For each epoch, the number of samples in use when bins of `sizes` are added in `order`."""
    totals = accumulate(sizes[number - 1] for number in order)
    stages = stage_epochs(epochs, len(order))
    return [total for total, stage in zip(totals, stages, strict=True) for _ in stage]


def samples_drawn(in_use: Sequence[int], budget: str, everything: int = 0) -> list[int]:
    """For each epoch, the samples drawn: one pass, or under "steps" as many as all the data.

    `everything` is that number, for an arm that never has all the data in use.
    """
    return [everything or max(in_use)] * len(in_use) if budget == "steps" else list(in_use)


def arrival_order(bins: Ints, order: Sequence[int]) -> Ints:
    """All samples, arranged so that the bins come in `order`."""
    return np.concatenate([np.flatnonzero(bins == number) for number in order])


@dataclass(frozen=True)
class Paced:
    """An arm as data: epoch e draws `drawn[e]` samples from the first `in_use[e]` arrivals."""

    arrivals: Ints
    in_use: Sequence[int]
    drawn: Sequence[int]
    streams: Streams

    def samples(self, epoch: int) -> Ints:
        """The epoch's samples in training order: repeated shuffles of those in use.

        They are sorted first, so two arms with the same samples in use get the same batches.
        """
        pool = np.sort(self.arrivals[: self.in_use[epoch]])
        passes = math.ceil(self.drawn[epoch] / len(pool))
        shuffles = [
            pool[self.streams.permutation(len(pool), f"shuffle-{number}", epoch)]
            for number in range(passes)
        ]
        return np.concatenate(shuffles)[: self.drawn[epoch]]
