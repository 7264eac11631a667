"""A cell's or a comparison's answer in a line."""

from collections import Counter
from collections.abc import Sequence

from stepwell.backend.studies.schemas import FinalVerdict, Spreads
from stepwell.curriculum.statistics import ALPHA

OUTCOME_WORDS = {
    "unconfirmed": "is ahead, but unconfirmed",
    "better": "helped",
    "worse": "hurt",
    "identical": "is the very same run",
    "no-difference": "made no difference that these seeds can show",
    "no-verdict": "has no verdict",
}
DIFFERENT = {"better": "better", "unconfirmed": "ahead but unconfirmed", "worse": "worse"}
"""The outcomes that find a difference."""
SUBJECTS = {"review": "The review", "ordering": "The order", "pacing": "The pacing"}
MOST_NAMED = 2


def headline(
    verdicts: Sequence[FinalVerdict], spreads: Spreads | None = None, many_orders: bool = False
) -> str | None:
    """It leaves out no difference that a verdict, or the F test between the orders, has found.

    With `many_orders`, the study asks about all of them, and the easy-first one is no more than
    one among them.
    """
    judged = [verdict for verdict in verdicts if verdict["outcome"] != "no-verdict"]
    p, orders = (spreads["p"], spreads["orders"]) if spreads else (None, 0)
    differ = p is not None and p < ALPHA
    between = None if p is None else _between_orders(orders, p)
    effects = {v["effect"]: v for v in verdicts if v["effect"] and v["seeds"]}
    parts = [effects[name] for name in ("ordering", "pacing") if name in effects]
    if many_orders:
        sentences = [between, _summary(judged)]
    elif len(parts) == 2 and any(part in judged for part in parts):
        others = [v for v in judged if v not in parts and v["outcome"] in DIFFERENT]
        # The whole effect is news only where neither of its parts shows.
        if any(part["outcome"] in DIFFERENT for part in parts):
            others = [verdict for verdict in others if verdict["effect"] != "whole"]
        sentences = [
            _effects(parts[0], parts[1], alone=not (others or differ)),
            *_other_differences(others),
        ]
        sentences += [between] * (differ and not others)
    else:
        silent = all(verdict["outcome"] not in DIFFERENT for verdict in judged)
        sentences = [_summary(judged), *[between] * (differ and silent)]
    if text := " ".join(filter(None, sentences)):
        return text
    paired = any(verdict["seeds"] for verdict in verdicts)
    return "A verdict takes at least two seeds that differ." if paired else None


def _between_orders(count: int, p: float) -> str:
    claim = f"{count} orders differ from each other (F test, p = {p:.2g})."
    return f"The {claim}" if p < ALPHA else f"These seeds do not show that the {claim}"


def _effects(ordering: FinalVerdict, pacing: FinalVerdict, alone: bool) -> str:
    """Where other differences follow, "the order" says which one it means."""
    order, pace = ordering["outcome"], pacing["outcome"]
    which = "" if alone else f" of {ordering['arm']}"
    if order == pace == "no-difference":
        both = f"Neither the order{which} nor the pacing"
        return f"{both} made a difference that these seeds can show."
    return f"The order{which} {OUTCOME_WORDS[order]}. The pacing {OUTCOME_WORDS[pace]}."


def _other_differences(others: Sequence[FinalVerdict]) -> list[str]:
    if len(others) > MOST_NAMED:
        return [f"Of the other comparisons, {_counted(others)}."]
    return [f"Against {v['against']}, {v['arm']} {OUTCOME_WORDS[v['outcome']]}." for v in others]


def _summary(judged: Sequence[FinalVerdict]) -> str | None:
    if len(judged) == 1:
        (only,) = judged
        subject = SUBJECTS.get(only["effect"] or "", f"Against {only['against']}, {only['arm']}")
        return f"{subject} {OUTCOME_WORDS[only['outcome']]}."
    if not judged:
        return None
    controls = {verdict["against"] for verdict in judged}
    comparisons = f"{len(judged)} comparisons" + f" with {min(controls)}" * (len(controls) == 1)
    if counts := _counted(judged):
        return f"Of {comparisons}, {counts}."
    return f"None of the {comparisons} shows a difference with these seeds."


def _counted(verdicts: Sequence[FinalVerdict]) -> str:
    counts = Counter[str](verdict["outcome"] for verdict in verdicts)
    parts = [f"{counts[outcome]} {word}" for outcome, word in DIFFERENT.items() if counts[outcome]]
    return " and ".join(parts).replace(" ", " came out ", 1)
