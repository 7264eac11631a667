"""The bin orders of one cell of a study: ranked, chosen on validation, and confirmed."""

from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.store.studies import confirmation_of
from stepwell.backend.store.tables import ACTIVE, Json
from stepwell.backend.views.study import study_view
from stepwell.curriculum.statistics import spreads
from stepwell.errors import NotFoundError
from stepwell.study.arms import CONTROLS, order_of

NAMED_ORDERS = ("curriculum", "anti-curriculum", "fixed")
SHOWN = ("arm", "seeds", "by_seed", "accuracy", "interval", "updates", "validation", "published")


def cell_of(study: Json, number: int) -> Json:
    if not 0 <= number < len(study["cells"]):
        raise NotFoundError(f"Study {study['id']} has no cell {number}.")
    cell: Json = study["cells"][number]
    return cell


def orders_view(session: Session, files: Files, study: Json, number: int) -> Json:
    """Ranked on validation where the study has it. Only then is an order `chosen`."""
    cell = cell_of(study, number)
    bins, arms = cell["bins"], [a for a in cell["arms"] if not a["same_as"]]
    control = next((c for c in CONTROLS[::-1] if c in study["document"]["arms"]), None)
    verdicts = {
        v["arm"]: v for v in study["verdicts"] if v["cell"] == number and v["against"] == control
    }
    orders: list[Json] = [
        {key: arm[key] for key in SHOWN}
        | {"order": list(order_of(arm["like"], bins)), "verdict": verdicts.get(arm["arm"])}
        for arm in arms
        if (arm["like"].isdigit() or arm["like"] in NAMED_ORDERS) and not arm["changes"]
    ]
    by = "validation" if "validation" in cell["sizes"] else "accuracy"
    ranked = sorted((order for order in orders if order["seeds"]), key=lambda order: -order[by])
    placed = [
        [[o["accuracy"] for o in ranked if o["order"][stage] == bin_] for stage in range(bins)]
        for bin_ in range(1, bins + 1)
    ]
    settled = by == "validation" and len(ranked) > 1 and study["state"] not in ACTIVE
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
        "spreads": _spreads(ranked),
        "chosen": ranked[0]["arm"] if settled else None,
        "confirmation": _confirmation(session, files, study["id"], number),
    }


def _spreads(orders: list[Json]) -> Json | None:
    """Over the seeds that every order has finished."""
    seeds = sorted(set.intersection(*({*order["by_seed"]} for order in orders))) if orders else []
    if len(orders) < 2 or len(seeds) < 2:
        return None
    found = spreads([[order["by_seed"][seed] for seed in seeds] for order in orders])
    return asdict(found) | {"seeds": len(seeds)}


def _confirmation(session: Session, files: Files, study_id: int, cell: int) -> Json | None:
    if (found := confirmation_of(session, study_id, cell)) is None:
        return None
    study = study_view(session, files, found.id)
    return {"id": found.id, "state": study["state"], "verdict": study["verdicts"][0]}
