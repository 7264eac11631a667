"""Colours that colour-blind readers can tell apart, on a light or a dark page."""

from math import factorial

import numpy as np

ACCENT, FAINT, GUIDE = "#4f6bed", "rgba(138,145,158,0.35)", "#8a919e"
# After Okabe and Ito.
ARM_COLOURS = {
    "baseline": "#7d8696",
    "pacing": "#e69f00",
    "curriculum": "#1f82d1",
    "anti-curriculum": "#cc5f9f",
    "before-review": "#009e73",
    "teacher": ACCENT,
}
ORDER_COLOURS = (
    "#009e73", "#56b4e9", "#882255", "#999933", "#d55e00", "#6655cc",
    "#44aa99", "#aa4499", "#cc6677", "#8c6d31", "#9a7bdb",
)  # fmt: skip
DASHES = ("solid", "dash", "dot")
# Viridis without its ends, which vanish on a light or a dark page.
LEVEL_STOPS = ((178, 200, 40), (66, 190, 113), (31, 148, 140), (54, 102, 160), (122, 62, 170))


def arm_colour(arm: str) -> str:
    """It depends on the arm alone, so it is the same on every page."""
    if arm in ARM_COLOURS:
        return ARM_COLOURS[arm]
    place = _place_among_orders(arm)
    if place in (0, factorial(len(arm)) - 1):
        return ARM_COLOURS["anti-curriculum" if place else "curriculum"]
    return ORDER_COLOURS[place % len(ORDER_COLOURS)]


def arm_dash(arm: str) -> str:
    """There are more orders than safe colours, so their lines differ in dashes too."""
    named = arm_colour(arm) in ARM_COLOURS.values() and arm_colour(arm) not in ORDER_COLOURS
    return "solid" if named or not arm.isdigit() else DASHES[_place_among_orders(arm) % len(DASHES)]


def level_colours(count: int) -> list[str]:
    places = np.linspace(0, len(LEVEL_STOPS) - 1, count)
    channels = [
        np.interp(places, range(len(LEVEL_STOPS)), own) for own in zip(*LEVEL_STOPS, strict=True)
    ]
    return [
        "#" + "".join(f"{round(value):02x}" for value in rgb) for rgb in zip(*channels, strict=True)
    ]


def translucent(colour: str, alpha: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},{alpha})"


def _place_among_orders(digits: str) -> int:
    """From 0 for the ascending order, as a dictionary would list them."""
    return sum(
        sum(later < digit for later in digits[place + 1 :]) * factorial(len(digits) - place - 1)
        for place, digit in enumerate(digits)
    )
