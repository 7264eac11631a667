"""The queue of likely wrong labels, and the changes that a review has made."""

from collections import Counter
from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards, cards_of_ids, face
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Decision, Json
from stepwell.backend.permissions import Person
from stepwell.backend.review.queries import changes_of, history_of, next_name
from stepwell.backend.scoring.queries import scorings_of
from stepwell.backend.scoring.sample import decision_record, neighbours, sample_facts
from stepwell.backend.scoring.selection import Selection, selected

UPCOMING = 8
RECENT = 6
CHANGES = 60


def samples_to_review(
    session: Session, files: Files, dataset_id: int, scoring_id: int | None, split: str
) -> Samples:
    """By default with the newest out-of-fold scoring."""
    every = scorings_of(session, get(session, Dataset, dataset_id).snapshot_id)
    unseen = (scoring.id for scoring in every if scoring.job.result.get("out_of_fold"))
    return Samples.open(session, files, dataset_id, scoring_id or next(unseen, None), split)


def review_view(
    session: Session, samples: Samples, reviewer: Person, at: int | None, skip: int
) -> Json:
    """Undecided samples that the teacher gives another class, the least believed label first.

    It starts from the sample `at`, which keeps its place while others decide, and skips `skip`.
    """
    view, history = samples.heading(session), history_of(session, samples.dataset.id)
    standing = {decision.sample: decision for decision in history}
    pending = [decision for decision in reversed(history) if not decision.applied]
    undo = next((decision for decision in pending if _is_by(decision, reviewer)), None)
    recent = [d for place, d in enumerate(pending) if place < RECENT or d is undo]
    own = replace(samples, scoring=None)
    shown = {c["id"]: c for c in cards_of_ids(own, np.array([d.sample for d in recent], int))}
    view |= {
        "decided": Counter(d.action for d in standing.values() if not d.applied),
        "reviewer": reviewer.name,
        "undo": undo and undo.id,
        "next_name": next_name(session, samples.dataset.name),
        "usable": samples.has_logits
        and not samples.snapshot.derived
        and (
            samples.split == "test"
            or samples.result.get("out_of_fold")
            or view["scoring"]["kind"] == "uploaded"
        ),
    }
    doubtful = Selection(wrong=True, by="p_true", order="low")
    suspects = selected(samples, doubtful) if view["usable"] else np.zeros(0, int)
    ids, counts = samples.data.ids[suspects], Counter(decision.sample for decision in history)
    view["recent"] = [
        shown[d.sample]
        | {"decision": decision_record(d)}
        | {"returns_to_queue": counts[d.sample] == 1 and d.sample in ids}
        for d in recent
    ]
    if not view["usable"]:
        return view
    undecided = ~np.isin(ids, list(standing))
    queue = suspects[undecided]
    start = next(iter(np.flatnonzero(suspects == at)), 0)
    skip = min(skip + int(undecided[:start].sum()), len(queue))
    view |= {"suspects": len(suspects), "left": len(queue), "skip": skip, "current": None}
    view["previous"] = int(queue[skip - 1]) if skip else None
    if skip < len(queue):
        index = int(queue[skip])
        similar = neighbours(samples, int(samples.data.ids[index]), count=6)
        view["current"] = sample_facts(samples, index) | {"neighbours": similar}
    return view | {"upcoming": cards(samples, queue[skip + 1 :][:UPCOMING], "p_true")}


def changes_view(session: Session, samples: Samples, page: int) -> Json:
    """What a version changed. An excluded sample has no `index`."""
    own = replace(samples, scoring=None)
    changes = changes_of(session, own.dataset)
    listed = changes[page * CHANGES :][:CHANGES]
    kept = cards_of_ids(own, np.array([decision.sample for decision in listed], int))
    indices = {card["id"]: card["index"] for card in kept}
    return samples.heading(session) | {
        "counts": Counter(decision.action for decision in changes),
        "changes": [
            face(own, d.sample)
            | {"file": own.names[d.sample].decode(), "split": d.split}
            | {"index": indices.get(d.sample), "decision": decision_record(d)}
            for d in listed
        ],
        "page": page,
        "more": len(changes) > (page + 1) * CHANGES,
    }


def _is_by(decision: Decision, reviewer: Person) -> bool:
    """Without accounts, a name is all that tells reviewers apart."""
    same_name = decision.who == reviewer.name
    return decision.author_id == reviewer.id and (reviewer.id is not None or same_name)
