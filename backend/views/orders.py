"""The bin orders of one cell of a study, ranked."""

import numpy as np

from stepwell.backend.store.tables import Json
from stepwell.errors import NotFoundError
from stepwell.study.arms import BEFORE_REVIEW, CONTROLS, order_of


def cell_of(study: Json, number: int) -> Json:
    if not 0 <= number < len(study["cells"]):
        raise NotFoundError(f"Study {study['id']} has no cell {number}.")
    cell: Json = study["cells"][number]
    return cell


def orders_view(study: Json, number: int) -> Json:
    cell = cell_of(study, number)
    bins, arms = cell["scoring"]["bins"], [arm for arm in cell["arms"] if not arm["same_as"]]
    control = next((c for c in ("pacing", "baseline") if c in study["document"]["arms"]), None)
    verdicts = {
        v["arm"]: v for v in study["verdicts"] if v["cell"] == number and v["against"] == control
    }
    shown = ("arm", "seeds", "by_seed", "accuracy", "interval", "updates")
    orders: list[Json] = [
        {key: arm[key] for key in shown}
        | {"order": list(order_of(arm["arm"], bins)), "verdict": verdicts.get(arm["arm"])}
        for arm in arms
        if arm["arm"] not in (*CONTROLS, BEFORE_REVIEW)
    ]
    ranked = sorted((o for o in orders if o["seeds"]), key=lambda order: -order["accuracy"])
    placed = [
        [[o["accuracy"] for o in ranked if o["order"][stage] == bin_] for stage in range(bins)]
        for bin_ in range(1, bins + 1)
    ]
    return {
        "cell": number,
        "control": control,
        "orders": ranked,
        "unfinished": [order["arm"] for order in orders if not order["seeds"]],
        "controls": [
            {key: arm[key] for key in shown}
            for arm in arms
            if arm["arm"] in CONTROLS and arm["seeds"]
        ],
        "positions": {
            "accuracy": [[float(np.mean(own)) if own else None for own in row] for row in placed],
            "orders": [[len(own) for own in row] for row in placed],
        },
    }
