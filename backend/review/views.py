"""The Review page with its queue of likely wrong labels, and the changes of a version."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards, cards_of_ids, sample_preview
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Decision
from stepwell.backend.permissions import Person
from stepwell.backend.replies import from_attributes
from stepwell.backend.review.queries import changes_of, decision_history, next_name
from stepwell.backend.review.schemas import ChangeList, Review, ReviewQueue, SampleUnderReview
from stepwell.backend.scoring.queries import scorings_of
from stepwell.backend.scoring.sample import neighbours, sample_info
from stepwell.backend.scoring.schemas import DecisionRecord
from stepwell.backend.scoring.selection import Selection, selected_indices
from stepwell.spreadsheets import Table
from stepwell.study.describing import teacher_of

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
) -> ReviewQueue | Review:
    """Undecided samples that the teacher gives another class, the least believed label first.

    It starts from the sample `at`, which keeps its position while others decide, and skips `skip`.
    """
    history, usable = decision_history(session, samples.dataset.id), _can_find_wrong_labels(samples)
    latest = {decision.sample: decision for decision in history}
    pending = [decision for decision in reversed(history) if not decision.applied]
    undo = next((decision for decision in pending if _is_by(decision, reviewer)), None)
    recent = [d for position, d in enumerate(pending) if position < RECENT or d is undo]
    doubtful = Selection(wrong=True, by="p_true", order="low")
    suspects = selected_indices(samples, doubtful) if usable else np.zeros(0, int)
    ids, counts = samples.data.ids[suspects], Counter(decision.sample for decision in history)
    shown = cards_of_ids(replace(samples, scoring=None), np.array([d.sample for d in recent], int))
    card_of = {card["id"]: card for card in shown}
    review: Review = {
        **samples.heading(session),
        "decided": Counter(d.action for d in latest.values() if not d.applied),
        "reviewer": reviewer.name,
        "undo": undo.id if undo else None,
        "next_name": next_name(session, samples.dataset.name),
        "usable": usable,
        "recent": [
            {
                **card_of[d.sample],
                "decision": from_attributes(DecisionRecord, d),
                "returns_to_queue": counts[d.sample] == 1 and d.sample in ids,
            }
            for d in recent
        ],
    }
    if not usable:
        return review
    undecided = ~np.isin(ids, list(latest))
    queue = suspects[undecided]
    start = next(iter(np.flatnonzero(suspects == at)), 0)
    skip = min(skip + int(undecided[:start].sum()), len(queue))
    return ReviewQueue(
        **review,
        suspects=len(suspects),
        left=len(queue),
        skip=skip,
        previous=int(queue[skip - 1]) if skip else None,
        current=_under_review(samples, int(queue[skip])) if skip < len(queue) else None,
        upcoming=cards(samples, queue[skip + 1 :][:UPCOMING], "p_true"),
    )


def changes_view(session: Session, samples: Samples, page: int) -> ChangeList:
    unscored, changes = replace(samples, scoring=None), changes_of(session, samples.dataset)
    listed = changes[page * CHANGES :][:CHANGES]
    return {
        **samples.heading(session),
        "counts": Counter(decision.action for decision in changes),
        "changes": [
            {
                **sample_preview(unscored, d.sample),
                "file": samples.names[d.sample].decode(),
                "split": d.split,
                "index": index,
                "decision": from_attributes(DecisionRecord, d),
            }
            for d, index in zip(listed, _indices(samples, listed), strict=True)
        ],
        "page": page,
        "more": len(changes) > (page + 1) * CHANGES,
    }


def decision_table(samples: Samples, decisions: Sequence[Decision]) -> Table:
    classes, times = samples.dataset.classes, (d.created for d in decisions)
    return {
        "split": [d.split for d in decisions],
        "index": _indices(samples, decisions),
        "file": [samples.names[d.sample].decode() for d in decisions],
        "action": [d.action for d in decisions],
        "was": [classes[d.was] for d in decisions],
        "class": [classes[d.label] for d in decisions],
        "who": [d.who for d in decisions],
        "when": [datetime.fromtimestamp(time, UTC).isoformat("T", "seconds") for time in times],
    }


def _indices(samples: Samples, decisions: Sequence[Decision]) -> list[int | None]:
    """Each decided sample's index in its split, or None if this version has excluded it."""
    unscored = replace(samples, scoring=None)
    ids = {split: unscored.of_split(split).data.ids for split in ("train", "test")}
    indices = (int(np.searchsorted(ids[d.split], d.sample)) for d in decisions)
    return [
        index if d.sample in ids[d.split][index : index + 1] else None
        for d, index in zip(decisions, indices, strict=True)
    ]


def _can_find_wrong_labels(samples: Samples) -> bool:
    """A teacher that trained on a label tends to agree with it, right or wrong."""
    if not samples.has_logits or samples.snapshot.derived:
        return False
    unseen = samples.split == "test" or bool(samples.result.get("out_of_fold"))
    return unseen or teacher_of(samples.spec["teacher"]).kind == "uploaded"


def _under_review(samples: Samples, index: int) -> SampleUnderReview:
    similar = neighbours(samples, int(samples.data.ids[index]), count=6)
    return {**sample_info(samples, index), "neighbours": similar}


def _is_by(decision: Decision, reviewer: Person) -> bool:
    """Without accounts, a name is all that tells reviewers apart."""
    same_name = decision.who == reviewer.name
    return decision.author_id == reviewer.id and (reviewer.id is not None or same_name)
