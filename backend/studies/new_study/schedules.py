"""The samples in use and the learning rate that a study plans for each epoch."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from stepwell.backend.db.tables import Json
from stepwell.study.design import Cell
from stepwell.study.expansion import PlannedRun
from stepwell.study.plans import OUTLINE, Plan, Timetable

MOST_SCHEDULES = 10
MOST_EPOCHS_LISTED = 200_000
"""Over all arms. Those beyond have their updates, and empty lists."""


def arm_schedules(slots: Sequence[PlannedRun]) -> list[Json]:
    """Of one cell's arms. Orders whose stages are as large share one timetable."""
    known: dict[Hashable, tuple[Timetable, int]] = {}
    found, listed = [], 0
    for slot in slots:
        plan = Plan.from_json(slot.run.spec)
        rules = plan.tasks
        unordered = replace(plan, order=(), tasks=rules and replace(rules, groups=()))
        if (alike := (unordered, *plan.timetable(slot.labels, OUTLINE).in_use)) not in known:
            times = plan.timetable(slot.labels)
            known[alike] = times, sum(times.updates)
        times, updates = known[alike]
        exact = (
            not rules or plan.budget == "steps" or bool(rules.groups and rules.batches == "mixed")
        )
        listed += plan.recipe.epochs
        samples, lr = (times.in_use, times.lr) if listed <= MOST_EPOCHS_LISTED else ([], [])
        found.append(
            {"arm": slot.arm, "updates": updates, "exact": exact, "samples": samples, "lr": lr}
        )
    return found


def schedules(cells: Sequence[Cell], slots: Sequence[PlannedRun]) -> Json:
    """The distinct schedules of samples and of learning rates, each named after what has it."""
    plans = [Plan.from_json(slot.run.spec) for slot in slots]
    outlines = [plan.timetable(s.labels, OUTLINE) for plan, s in zip(plans, slots, strict=True)]
    found: Json = {}
    for key, column in (("samples", "in_use"), ("lr", "lr")):
        sharing: dict[tuple[float, ...], list[PlannedRun]] = defaultdict(list)
        for slot, plan, outline in zip(slots, plans, outlines, strict=True):
            sharing[plan.recipe.epochs, *getattr(outline, column)].append(slot)
        found[key] = [
            {"arm": own[0].arm, "name": _name_of(own, cells), key: getattr(times, column)}
            for own in list(sharing.values())[:MOST_SCHEDULES]
            for times in [Plan.from_json(own[0].run.spec).timetable(own[0].labels)]
        ]
    return found


def _name_of(slots: Sequence[PlannedRun], cells: Sequence[Cell]) -> str:
    """By the grid's values that they all have, or else by their arms."""
    variants = [cells[slot.cell].variant for slot in slots]
    shared = [v for path, v in variants[0].items() if all(own[path] == v for own in variants)]
    arms = list(dict.fromkeys(slot.arm for slot in slots))
    who = arms[0] + f" and {len(arms) - 1} more" * (len(arms) > 1)
    return ", ".join(map(str, shared)) if shared else who
