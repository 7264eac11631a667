"""Words that stand for many bin orders: `paper-orders`, `all-orders` and `20-random-orders`."""

import re
from collections.abc import Sequence
from itertools import permutations

from stepwell.curriculum.streams import Streams
from stepwell.errors import InputError
from stepwell.study.published import ORDERS

MOST_BINS = 7
"""Their 5,040 orders are already more runs than a study may have by default."""


def orders_meant(word: str, bin_counts: Sequence[int]) -> list[str]:
    """Any other word stands for itself. A smaller random sample is part of a larger one."""
    if word == "paper-orders":
        return list(ORDERS)
    match = re.fullmatch(r"all-orders|([0-9]{1,9})-random-orders", word)
    if match is None:
        return [word]
    if len(bin_counts) > 1 or bin_counts[0] > MOST_BINS:
        raise InputError(f"“{word}” needs one number of bins, at most {MOST_BINS}.")
    every = ["".join(order) for order in permutations("123456789"[: bin_counts[0]])]
    if match[1] is None:
        return every
    if not 0 < int(match[1]) <= len(every):
        raise InputError(f"{bin_counts[0]} bins have from 1 to {len(every):,} orders.")
    drawn = Streams("orders", 0).permutation(len(every), "sample")[: int(match[1])]
    return [every[place] for place in sorted(drawn)]
