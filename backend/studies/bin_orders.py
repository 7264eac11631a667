"""The bin orders of one cell of a study: ranked, chosen on validation, and confirmed."""

import numpy as np

from stepwell.backend.db.tables import ACTIVE, Json
from stepwell.errors import NotFoundError
from stepwell.study.arms import CONTROLS, order_of

SHOWN = ("arm", "seeds", "by_seed", "accuracy", "interval", "updates", "validation", "published")


def cell_of(study: Json, number: int) -> Json:
    if not 0 <= number < len(study["cells"]):
        raise NotFoundError(f"Study {study['id']} has no cell {number}.")
    cell: Json = study["cells"][number]
    return cell


def orders_view(study: Json, number: int) -> Json:
    """Ranked on validation where the study has it.

    Only then is an order `chosen`, and only if all have finished the same seeds: a seed's luck is
    shared by its arms, so a mean over fewer seeds cannot be ranked with the rest.
    """
    cell = cell_of(study, number)
    bins, arms = cell["bins"], [a for a in cell["arms"] if not a["same_as"]]
    control = next((c for c in CONTROLS[::-1] if c in study["document"]["arms"]), None)
    verdicts = {
        v["arm"]: v for v in study["verdicts"] if v["cell"] == number and v["against"] == control
    }
    names = set(cell["orders"])
    orders: list[Json] = [
        {key: arm[key] for key in SHOWN}
        | {"order": list(order_of(arm["like"], bins)), "verdict": verdicts.get(arm["arm"])}
        for arm in arms
        if arm["arm"] in names
    ]
    by = "validation" if "validation" in cell["sizes"] else "accuracy"
    ranked = sorted((order for order in orders if order["seeds"]), key=lambda order: -order[by])
    placed = [
        [[o["accuracy"] for o in ranked if o["order"][stage] == bin_] for stage in range(bins)]
        for bin_ in range(1, bins + 1)
    ]
    even = len({frozenset(order["by_seed"]) for order in orders}) == 1
    settled = by == "validation" and even and len(ranked) > 1 and study["state"] not in ACTIVE
    return {
        "cell": number,
        "control": control,
        "ranked_by": by,
        "orders": ranked,
        "unfinished": [order["arm"] for order in orders if not order["seeds"]],
        "controls": [
            {key: arm[key] for key in SHOWN}
            for arm in arms
            if arm["arm"] in CONTROLS and arm["seeds"]
        ],
        "positions": {
            "names": [g["name"] for g in cell["groups"]] or [f"B{n + 1}" for n in range(bins)],
            "accuracy": [[float(np.mean(own)) if own else None for own in row] for row in placed],
            "orders": [[len(own) for own in row] for row in placed],
        },
        "spreads": cell["spreads"],
        "equal_seeds": even,
        "chosen": ranked[0]["arm"] if settled else None,
        "confirmation": next(reversed(cell["confirmations"]), None),
    }
