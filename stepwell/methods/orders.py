"""The arms that add bins in some order: easiest first, hardest first, random, or any in digits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from stepwell.errors import InputError
from stepwell.methods.base import BLUE, ORANGE, PINK, Method
from stepwell.methods.ramps import Ramped
from stepwell.methods.stages import Stages
from stepwell.plugins import is_plugin

if TYPE_CHECKING:
    from stepwell.study.design import Cell
    from stepwell.study.methods_paragraph import Phrases

CITATION = "Kommalage et al., arXiv:2606.17706"
Order = Callable[[int], tuple[int, ...]]


def ascending(bins: int) -> tuple[int, ...]:
    return tuple(range(1, bins + 1))


def descending(bins: int) -> tuple[int, ...]:
    return ascending(bins)[::-1]


def read_digits(digits: str, bins: int) -> tuple[int, ...]:
    if bins > 9:
        raise InputError(f"The order “{digits}” is written in digits, which needs at most 9 bins.")
    order = tuple(map(int, digits))
    if tuple(sorted(order)) != ascending(bins):
        raise InputError(f"The order “{digits}” must use each of the bins 1 to {bins} once.")
    return order


def _build(order: Order, cell: "Cell", random: bool = False) -> Stages:
    given = cell.curriculum
    rule = Stages(order(given.bins))
    if given.pacing != "stages":
        rule = Ramped(rule.order, given.pacing, given.start, given.ramp)
    return replace(rule, random_bins=random, balance=given.balance)


def _details(phrases: "Phrases") -> Iterable[str]:
    pacings = phrases.values("curriculum.pacing")
    start, ramp = phrases.percent("curriculum.start"), phrases.percent("curriculum.ramp")
    if "stages" in pacings:
        yield "With staged pacing, the epochs were divided into stages that each added one bin."
    if ramps := [pacing for pacing in pacings if pacing != "stages" and not is_plugin(pacing)]:
        yield (
            f"With {phrases.either(ramps)} pacing (Wu et al., ICLR 2021), the samples in use grew "
            f"from {start} to all over {ramp} of the epochs."
        )
    if plugins := list(filter(is_plugin, pacings)):
        yield (
            f"The pacing function {phrases.either(plugins)} was given a starting share of "
            f"{start} and {ramp} of the epochs."
        )


def _ordered(name: str, about: str, phrase: str, order: Order) -> Method:
    return _paced(name, about, phrase, build=partial(_build, order), order=order, control="pacing")


def bin_order(digits: str) -> Method:
    return _ordered(digits, "In this order.", f"order {digits}", partial(read_digits, digits))


_paced = partial(Method, citation=CITATION, details=_details, paced=True)
METHODS = [
    _paced(
        "pacing",
        "Random bins, added one a stage: the control for the order.",
        "the same growth in random order",
        build=partial(_build, ascending, random=True),
        colour=ORANGE,
        effects={"baseline": "pacing"},
    ),
    replace(
        _ordered("curriculum", "The easiest bin first.", "easiest first", ascending),
        colour=BLUE,
        also_against=("baseline",),
        effects={"pacing": "ordering", "baseline": "whole"},
    ),
    replace(
        _ordered("anti-curriculum", "The hardest bin first.", "hardest first", descending),
        colour=PINK,
        also_against=("baseline",),
    ),
]
