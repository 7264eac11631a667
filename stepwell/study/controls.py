"""Which arm is each arm's control."""

from collections import defaultdict

from stepwell.study.arms import BEFORE_REVIEW, PRUNING, Arm, order_of
from stepwell.study.design import Cell, Design
from stepwell.study.plans import Plan


def namesakes(design: Design, cell: Cell) -> dict[str, str]:
    """For each arm, the first that is the same run: `curriculum` and `12345` count once."""
    first: dict[object, str] = {}
    found = {}
    for name in design.arms:
        arm = design.arm(name)
        plan = Plan.of_student(own := cell.under(arm), arm.like, 0)
        same = plan, own.teacher if plan.needs_scores else None, arm.like == BEFORE_REVIEW
        found[name] = first.setdefault(same, name)
    return found


def families(design: Design, cell: Cell) -> dict[str, list[str]]:
    """By control, the arms that are compared with it."""
    same_as = namesakes(design, cell)
    arms = [design.arm(name) for name in design.arms if same_as[name] == name]
    randoms = {
        Plan.of_student(cell.under(arm), arm.like, 0): arm.name
        for arm in arms
        if arm.like in ("pacing", "keep-random")
    }
    found: dict[str, list[str]] = defaultdict(list)
    for arm in arms:
        twin = "keep-random" if arm.like in PRUNING else "pacing"
        wanted = [
            arm.against,
            BEFORE_REVIEW if arm.name == "baseline" else None,
            randoms.get(Plan.of_student(cell.under(arm), twin, 0)) if _has_twin(arm) else None,
            twin if _has_twin(arm) else None,
            None if arm.like == BEFORE_REVIEW else "baseline",
        ]
        present = (same_as[name] for name in wanted if name in same_as)
        controls = [next((name for name in present if name != arm.name), None)]
        # The whole effect. For a hundred orders, its correction would drown the pacing effect.
        if is_plain(arm, cell, "curriculum") or is_plain(arm, cell, "anti-curriculum"):
            controls.append(same_as.get("baseline"))
        for control in dict.fromkeys(controls):
            if control:
                found[control].append(arm.name)
    return dict(found)


def is_plain(arm: Arm, cell: Cell, built_in: str) -> bool:
    """Whether it is that built-in arm, by name or in digits, with the cell's own settings."""
    bins = cell.curriculum.bins
    in_digits = built_in.endswith("curriculum") and arm.like.isdigit() and not arm.changes
    same = in_digits and order_of(arm.like, bins) == order_of(built_in, bins)
    return not arm.changes and (arm.like == built_in or same)


def _has_twin(arm: Arm) -> bool:
    """Whether it follows the scores, so that the same arm at random is its natural control."""
    return arm.like not in ("baseline", "pacing", "keep-random", BEFORE_REVIEW)
