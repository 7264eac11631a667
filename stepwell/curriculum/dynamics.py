"""Scores from how a teacher's answers change over its epochs. Higher is harder.

Each needs only a few running sums a sample, so no epoch's logits are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stepwell.curriculum.scores import Beliefs
from stepwell.curriculum.types import Array, Floats, Ints

SUMS = np.dtype(
    [
        (name, np.float64)
        for name in ("epochs", "right", "streak", "forgotten", "margin", "miss", "squares")
    ]
)
"""For each sample: epochs seen, epochs right, the current run of right answers, falls from right
to wrong, the summed logit margin, the mean miss, and its summed squared deviations."""


def no_sums(samples: int) -> Floats:
    """The sums before the first epoch: (samples, 7), a plain array that a checkpoint can hold."""
    return np.zeros((samples, SUMS.itemsize // 8))


def _by_name(sums: Floats) -> Array:
    return sums.view(SUMS)[:, 0]


def observe(sums: Floats, logits: Array, labels: Ints) -> None:
    """Add one epoch's logits (N, C) to the sums of these N samples, in place."""
    beliefs, kept = Beliefs(logits, labels), _by_name(sums)
    right = beliefs.logits.argmax(axis=1) == labels
    kept["epochs"] += 1
    kept["right"] += right
    kept["forgotten"] += (kept["streak"] > 0) & ~right
    kept["streak"] = (kept["streak"] + 1) * right
    kept["margin"] += beliefs.true_logit - beliefs.rival_logit
    # Welford's update, on miss rather than p(true), whose digits are lost on easy samples.
    miss = np.exp(beliefs.log_miss)
    surprise = miss - kept["miss"]
    kept["miss"] += surprise / kept["epochs"]
    kept["squares"] += surprise * (miss - kept["miss"])


@dataclass(frozen=True)
class Dynamic:
    compute: Callable[[Array], Floats]
    about: str


DYNAMICS: dict[str, Dynamic] = {}


def dynamic(name: str, about: str) -> Callable[[Callable[[Array], Floats]], Dynamic]:
    return lambda compute: DYNAMICS.setdefault(name, Dynamic(compute, about))


@dynamic("forgetting", "How often the teacher went from right to wrong; never right is hardest.")
def forgetting(kept: Array) -> Floats:
    """A sample that was never right gets the number of epochs, which no count of falls reaches."""
    return np.where(kept["right"] > 0, kept["forgotten"], kept["epochs"])


@dynamic("learned-epoch", "The epoch from which the teacher stayed right.")
def learned_epoch(kept: Array) -> Floats:
    """From 1. A sample that is wrong at the end gets the number of epochs plus one."""
    return np.asarray(kept["epochs"] - kept["streak"] + 1)


@dynamic("aum", "The area under the margin, negated: best wrong logit minus true, over epochs.")
def aum(kept: Array) -> Floats:
    return np.asarray(-kept["margin"] / kept["epochs"])


@dynamic("confidence", "One minus the Data Map's confidence: the mean of miss over epochs.")
def confidence(kept: Array) -> Floats:
    return np.array(kept["miss"])


@dynamic("variability", "The standard deviation of p(true) over epochs.")
def variability(kept: Array) -> Floats:
    return np.asarray(np.sqrt(kept["squares"] / kept["epochs"]))


def dynamic_scores(sums: Floats) -> dict[str, Floats]:
    return {name: each.compute(_by_name(sums)) for name, each in DYNAMICS.items()}
