"""Deciding on labels, and making a new version of a dataset from the decisions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.queries import free_name, snapshot_row, versions_of
from stepwell.backend.db.database import Now
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Decision
from stepwell.backend.permissions import Person
from stepwell.backend.review.queries import EXCLUDE, KEEP, RELABEL, history_of, next_name
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.errors import FieldError, InputError, NotFoundError

COPIED = ("sample", "split", "action", "was", "label", "who", "author_id", "created")


def decide(
    services: Services, dataset_id: int, split: str, index: int, action: str, label: int | None,
    who: Person,
) -> int:  # fmt: skip
    with services.database.read() as session:
        dataset = get(session, Dataset, dataset_id)
    if dataset.snapshot.value.questions:
        raise InputError("Questions have no labels to review.")
    data = dataset.snapshot.value.open(services.files, split)
    if not 0 <= index < len(data.ids):
        raise NotFoundError(f"There is no {split} sample {index}.")
    was = int(data.labels[index])
    if action != RELABEL:
        label = was
    elif label is None or not 0 <= label < len(dataset.classes):
        raise FieldError({"label": "Choose one of the dataset's classes."})
    action = KEEP if action == RELABEL and label == was else action
    with services.database.write() as session:
        decision = Decision(
            dataset_id=get(session, Dataset, dataset_id).id, sample=int(data.ids[index]),
            split=split, action=action, was=was, label=label, who=who.name, author_id=who.id,
        )  # fmt: skip
        session.add(decision)
    return decision.id


def undo(services: Services, dataset_id: int, decision_id: int) -> None:
    """Take a decision back. The one before it on that sample, if any, is in force again."""
    with services.database.write() as session:
        decision = get(session, Decision, decision_id)
        if decision.dataset_id != dataset_id:
            raise NotFoundError(f"This dataset has no decision {decision_id}.")
        if decision.applied:
            raise InputError("That decision is already part of this version, so it stays.")
        if decision.undone is None:
            decision.undone = Now()


def make_version(services: Services, dataset_id: int, name: str | None) -> int:
    """A new dataset with the decisions applied. It shares the pixels; the old one is untouched.

    Asking again gives the version that has these very changes, unless another name is given.
    """
    with services.database.read() as session:
        snapshot = get(session, Dataset, dataset_id).snapshot.value
        history = history_of(session, dataset_id)
    pending = [d for d in {d.sample: d for d in history}.values() if not d.applied]
    if all(decision.action == KEEP for decision in pending):
        raise InputError("No sample is relabelled or excluded yet, so nothing would change.")
    with locked_files(services) as files:
        after = _applied(snapshot, pending, files)
        # To compare old with new, both must be tested on the same samples and labels.
        before = _applied(snapshot, [d for d in pending if d.split == "test"], files)
        with services.database.plan() as session:
            old = get(session, Dataset, dataset_id)
            for made in versions_of(session, old.id):
                if made.snapshot.key == after.key and (
                    not name or name.split() == made.name.split()
                ):
                    return made.id
            new = Dataset(
                name=free_name(session, name or next_name(session, old.name)),
                snapshot=snapshot_row(session, after),
                before=snapshot_row(session, before),
                parent_id=old.id,
                classes=old.classes,
                source=f"a review of {old.name}",
                # Uploads are in the order of the old splits.
                extras={key: value for key, value in old.extras.items() if key != "uploads"},
                report={
                    "skipped": [],
                    "warnings": [],
                    "changes": Counter(d.action for d in pending),
                },
            )
            session.add(new)
            session.flush()
            session.add_all(
                Decision(dataset_id=new.id, applied=True, **{k: getattr(d, k) for k in COPIED})
                for d in history
            )
            return new.id


def _applied(snapshot: Snapshot, decisions: list[Decision], files: Files) -> Snapshot:
    labels = files.load(snapshot.labels).copy()
    labels[[d.sample for d in decisions]] = [d.label for d in decisions]
    excluded = [d.sample for d in decisions if d.action == EXCLUDE]
    members = {split: files.load(name) for split, name in snapshot.splits.items()}
    members = {split: ids[~np.isin(ids, excluded)] for split, ids in members.items()}
    if len(np.unique(labels[members["train"]])) < 2 or not len(members["test"]):
        raise InputError("A version needs two classes to train on and a sample to test on.")
    return replace(
        snapshot,
        labels=files.save(labels),
        splits={split: files.save(ids) for split, ids in members.items()},
        sizes={split: len(ids) for split, ids in members.items()},
    )
