"""Deciding on labels, and making a new version of a dataset from the decisions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.queries import add_version, snapshot_row, versions_of
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.database import Now
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Decision
from stepwell.backend.permissions import Person
from stepwell.backend.review.queries import (
    EXCLUDE,
    KEEP,
    RELABEL,
    decision_history,
    latest_decision,
    next_name,
)
from stepwell.backend.review.schemas import NewDecision
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError

COPIED = ("sample", "split", "action", "was", "label", "who", "author_id", "created")


def check_reviewable(samples: Samples) -> None:
    if not samples.modality.classifies:
        raise InputError(f"{samples.modality.name.capitalize()} have no labels to review.")


def decide(services: Services, dataset_id: int, new: NewDecision, who: Person) -> int:
    split, index, action, label = new.split, new.index, new.action, new.label
    with services.database.read() as session:
        dataset = get(session, Dataset, dataset_id)
    samples = Samples(services.files, dataset, split, None)
    check_reviewable(samples)
    samples.check_index(index)
    sample, was = int(samples.data.ids[index]), int(samples.data.labels[index])
    if action != RELABEL:
        label = was
    elif label is None or not 0 <= label < len(dataset.classes):
        raise FieldError({"label": "Choose one of the dataset's classes."})
    stored = KEEP if action == RELABEL and label == was else action
    with services.database.exclusive_write() as session:
        latest = latest_decision(session, dataset_id, sample)
        if latest and new.replaces not in (None, latest.id):
            chose = "to exclude it" if latest.action == EXCLUDE else dataset.classes[latest.label]
            raise RefusedError(
                f"{latest.who} decided on that sample first, and chose {chose}.", 409
            )
        decision = Decision(
            dataset_id=get(session, Dataset, dataset_id).id, sample=sample,
            split=split, action=stored, was=was, label=label, who=who.name, author_id=who.id,
        )  # fmt: skip
        session.add(decision)
    return decision.id


def undo(services: Services, dataset_id: int, decision_id: int) -> None:
    """Take a decision back. The one before it on that sample, if any, counts again."""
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
        history = decision_history(session, dataset_id)
    pending = [d for d in {d.sample: d for d in history}.values() if not d.applied]
    changes = Counter(decision.action for decision in pending)
    if changes.keys() <= {KEEP}:
        raise InputError("No sample is relabelled or excluded yet, so nothing would change.")
    with locked_files(services) as files:
        after = _apply_decisions(snapshot, pending, files)
        # To compare old with new, both must be tested on the same samples and labels.
        before = _apply_decisions(snapshot, [d for d in pending if d.split == "test"], files)
        with services.database.exclusive_write() as session:
            old = get(session, Dataset, dataset_id)
            for version in versions_of(session, old.id):
                same_name = not name or name.split() == version.name.split()
                if version.snapshot.key == after.key and same_name:
                    return version.id
            name = name or next_name(session, old.name)
            new = add_version(session, old, name, f"a review of {old.name}", after)
            new.before = snapshot_row(session, before)
            new.report = new.report | {"changes": changes}
            # Uploads are in the order of the old splits.
            new.extras = {key: value for key, value in old.extras.items() if key != "uploads"}
            session.add_all(
                Decision(dataset_id=new.id, applied=True, **{k: getattr(d, k) for k in COPIED})
                for d in history
            )
            return new.id


def _apply_decisions(snapshot: Snapshot, decisions: list[Decision], files: Files) -> Snapshot:
    labels = files.load(snapshot.labels).copy()
    labels[[d.sample for d in decisions]] = [d.label for d in decisions]
    excluded = [d.sample for d in decisions if d.action == EXCLUDE]
    members = {split: files.load(name) for split, name in snapshot.splits.items()}
    members = {split: ids[~np.isin(ids, excluded)] for split, ids in members.items()}
    if len(np.unique(labels[members["train"]])) < 2 or not len(members["test"]):
        raise InputError("A version needs two classes to train on and a sample to test on.")
    return replace(snapshot, labels=files.save(labels)).with_splits(files, members)
