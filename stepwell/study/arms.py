"""Arms: the named ones, and any order of the bins written as digits."""

from stepwell.errors import InputError, suggest

BEFORE_REVIEW = "before-review"
ARMS = {
    "baseline": "All the data from the start.",
    "pacing": "Random bins, added one a stage: the control for the order.",
    "curriculum": "The easiest bin first.",
    "anti-curriculum": "The hardest bin first.",
    BEFORE_REVIEW: "The baseline, trained on the labels as they were before their review.",
}
DEFAULT_ARMS = ("baseline", "pacing", "curriculum", "anti-curriculum")
CONTROLS = ("baseline", "pacing")
UNPACED = ("baseline", BEFORE_REVIEW)
"""The arms that have all their data from the start."""


def order_of(arm: str, bins: int) -> tuple[int, ...]:
    """The bins that an arm adds, stage by stage. The baseline has one bin that holds everything."""
    ascending = tuple(range(1, bins + 1))
    named = {
        **dict.fromkeys(UNPACED, (1,)),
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
