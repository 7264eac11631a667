"""The queue of likely wrong labels."""

from collections import Counter
from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.reviewing import next_name
from stepwell.backend.store.decisions import history_of
from stepwell.backend.store.lookup import get
from stepwell.backend.store.scorings import scorings_of
from stepwell.backend.store.tables import Dataset, Json
from stepwell.backend.views.pictures import cards
from stepwell.backend.views.sample import cards_of_ids, decision_record, neighbours, sample_facts
from stepwell.backend.views.scorings import Samples
from stepwell.backend.views.selection import Selection, selected

UPCOMING = 8
RECENT = 6


def samples_to_review(
    session: Session, files: Files, dataset_id: int, scoring_id: int | None, split: str
) -> Samples:
    """By default with the newest out-of-fold scoring."""
    every = scorings_of(session, get(session, Dataset, dataset_id).snapshot_id)
    unseen = (scoring.id for scoring in every if scoring.job.result.get("out_of_fold"))
    return Samples.open(session, files, dataset_id, scoring_id or next(unseen, None), split)


def review_view(session: Session, samples: Samples, skip: int) -> Json:
    """Undecided samples that the teacher gives another class, the least believed label first."""
    view, history = samples.heading(session), history_of(session, samples.dataset.id)
    standing = {decision.sample: decision for decision in history}
    recent = [decision for decision in history if not decision.applied][::-1][:RECENT]
    own = replace(samples, scoring=None)
    shown = {c["id"]: c for c in cards_of_ids(own, np.array([d.sample for d in recent], int))}
    view |= {
        "decided": Counter(d.action for d in standing.values() if not d.applied),
        "recent": [shown[d.sample] | {"decision": decision_record(d)} for d in recent],
        "next_name": next_name(session, samples.dataset.name),
        "usable": samples.has_logits
        and not samples.snapshot.derived
        and (
            samples.split == "test"
            or samples.result.get("out_of_fold")
            or view["scoring"]["kind"] == "uploaded"
        ),
    }
    if not view["usable"]:
        return view
    suspects = selected(samples, Selection(wrong=True, by="p_true", order="low"))
    queue = suspects[~np.isin(samples.data.ids[suspects], list(standing))]
    skip = min(skip, len(queue))
    view |= {"suspects": len(suspects), "left": len(queue), "skip": skip, "current": None}
    if skip < len(queue):
        index = int(queue[skip])
        similar = neighbours(samples, int(samples.data.ids[index]), count=6)
        view["current"] = sample_facts(samples, index) | {"neighbours": similar}
    return view | {"upcoming": cards(samples, queue[skip + 1 :][:UPCOMING], "p_true")}
