"""Datasets: a name and class names on a snapshot."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Imported, Snapshot
from stepwell.backend.store.tables import Dataset, SnapshotRow
from stepwell.errors import FieldError, suggest
from stepwell.study.expansion import Material
from stepwell.study.reading import clean_name, noting


def all_datasets(session: Session) -> Sequence[Dataset]:
    return session.scalars(select(Dataset).order_by(Dataset.id.desc())).all()


def find_dataset(session: Session, name: str) -> Dataset | None:
    return session.scalar(select(Dataset).where(Dataset.name == " ".join(name.split())))


def dataset_named(session: Session, name: str) -> Dataset:
    if dataset := find_dataset(session, name):
        return dataset
    names = session.scalars(select(Dataset.name)).all()
    hint = suggest(name, names) or "Add it first, with `stepwell dataset add`."
    raise FieldError({"dataset": f"There is no dataset “{name}”. {hint}"})


def dataset_of_snapshot(session: Session, snapshot_id: int | None) -> Dataset:
    """The oldest dataset with this content. A snapshot goes when its last dataset does."""
    oldest = select(Dataset).where(Dataset.snapshot_id == snapshot_id).order_by(Dataset.id)
    return session.scalars(oldest.limit(1)).one()


def free_name(session: Session, given: str) -> str:
    """The name, tidied, if no dataset has it."""
    mistakes: dict[str, str] = {}
    with noting(mistakes, "name"):
        name = clean_name(given)
        if find_dataset(session, name) is None:
            return name
        mistakes["name"] = f"There is already a dataset “{name}”. Choose another name."
    raise FieldError(mistakes)


def snapshot_row(session: Session, snapshot: Snapshot) -> SnapshotRow:
    row = session.scalar(select(SnapshotRow).where(SnapshotRow.key == snapshot.key))
    return row or SnapshotRow(key=snapshot.key, content=asdict(snapshot))


def add_dataset(session: Session, name: str, source: str, imported: Imported) -> Dataset:
    dataset = Dataset(
        name=free_name(session, name),
        snapshot=snapshot_row(session, imported.snapshot),
        classes=imported.classes,
        source=source,
        extras=imported.extras,
        report={"skipped": imported.skipped, "warnings": imported.warnings},
    )
    session.add(dataset)
    session.flush()
    return dataset


def material_of(dataset: Dataset, files: Files) -> Material:
    snapshot = dataset.snapshot.value
    return Material(
        snapshot, {split: snapshot.open(files, split).labels for split in snapshot.splits}
    )
