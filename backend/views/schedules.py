"""The samples in use and the learning rate that a study plans for each epoch."""

from collections import defaultdict
from collections.abc import Sequence

from stepwell.backend.store.tables import Json
from stepwell.study.design import Cell, Design
from stepwell.study.expansion import Slot
from stepwell.study.plans import Plan

MOST_SCHEDULES = 10


def schedule_of(slot: Slot) -> Json:
    plan = Plan.from_json(slot.run.spec)
    times, rules = plan.timetable(slot.labels), plan.tasks
    exact = not rules or plan.budget == "steps" or bool(rules.groups and rules.batches == "mixed")
    counts = {"updates": sum(times.updates), "exact": exact}
    return {"arm": slot.arm, **counts, "samples": times.in_use, "lr": times.lr}


def schedules(design: Design, slots: Sequence[Slot]) -> Json:
    """The distinct schedules of samples and of learning rates, each named after what has it."""
    cells, every = list(design.cells()), [(slot, schedule_of(slot)) for slot in slots]
    found: Json = {}
    for key in ("samples", "lr"):
        sharing: dict[tuple[float, ...], list[Slot]] = defaultdict(list)
        for slot, schedule in every:
            sharing[tuple(schedule[key])].append(slot)
        found[key] = [
            {"arm": own[0].arm, "name": _name_of(own, cells), key: list(values)}
            for values, own in list(sharing.items())[:MOST_SCHEDULES]
        ]
    return found


def _name_of(slots: Sequence[Slot], cells: Sequence[Cell]) -> str:
    """By the grid's values that they all have, or else by their arms."""
    variants = [cells[slot.cell].variant for slot in slots]
    shared = [v for path, v in variants[0].items() if all(own[path] == v for own in variants)]
    arms = list(dict.fromkeys(slot.arm for slot in slots))
    who = arms[0] + f" and {len(arms) - 1} more" * (len(arms) > 1)
    return ", ".join(map(str, shared)) if shared else who
