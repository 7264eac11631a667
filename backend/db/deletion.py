"""Deleting a dataset or a study, and finding what goes with it."""

from collections.abc import Sequence

from sqlalchemy import delete, exists, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from stepwell.backend.db.tables import (
    Dataset,
    Dependency,
    Job,
    Run,
    SnapshotRow,
    Study,
    StudyJob,
    StudyRun,
)
from stepwell.backend.storage.queries import add_to_trash, files_of_data, files_of_jobs


def own_snapshots(session: Session, dataset: Dataset) -> list[int]:
    """Those of the dataset's snapshots that no other dataset has, and those derived from them."""
    unshared = [
        snapshot
        for snapshot in {dataset.snapshot_id, dataset.before_id or dataset.snapshot_id}
        if not session.scalar(
            select(func.count()).where(
                Dataset.id != dataset.id,
                or_(Dataset.snapshot_id == snapshot, Dataset.before_id == snapshot),
            )
        )
    ]
    derived = select(SnapshotRow.id).where(SnapshotRow.base_id.in_(unshared))
    return [*unshared, *session.scalars(derived)]


def count_jobs(session: Session, snapshots: list[int], kind: str) -> int:
    found = select(func.count()).where(Job.snapshot_id.in_(snapshots), Job.kind == kind)
    return session.scalars(found).one()


def delete_dataset(session: Session, dataset: Dataset) -> set[str]:
    """Delete it with its studies and the results on its content. Returns the files in the trash."""
    snapshots = own_snapshots(session, dataset)
    add_to_trash(session, names := files_of_data(session, dataset, snapshots))
    # Versions share embeddings, so a job that another version needs moves to that version.
    dependent = aliased(Job)
    shared = (
        select(Job.id, dependent.snapshot_id)
        .join(Dependency, Dependency.needed_id == Job.id)
        .join(dependent, Dependency.job_id == dependent.id)
        .where(Job.snapshot_id.in_(snapshots), dependent.snapshot_id.not_in(snapshots))
    )
    while moves := dict(session.execute(shared).all()):
        for job_id, snapshot_id in moves.items():
            session.execute(update(Job).where(Job.id == job_id).values(snapshot_id=snapshot_id))
    session.execute(delete(Dataset).where(Dataset.id == dataset.id))
    session.execute(delete(SnapshotRow).where(SnapshotRow.id.in_(snapshots)))
    return names


def delete_study(session: Session, study: Study) -> list[int]:
    """Returns the jobs that it wanted."""
    wanted = list(session.scalars(select(StudyJob.job_id).where(StudyJob.study_id == study.id)))
    runs = session.scalars(select(StudyRun.run_id).where(StudyRun.study_id == study.id)).all()
    session.execute(delete(Study).where(Study.id == study.id))
    alone = select(Run.job_id).where(Run.id.in_(runs), ~exists().where(StudyRun.run_id == Run.id))
    delete_jobs(session, session.scalars(alone).all())
    return wanted


def delete_jobs(session: Session, job_ids: Sequence[int]) -> None:
    add_to_trash(session, files_of_jobs(session, job_ids))
    session.execute(delete(Job).where(Job.id.in_(job_ids)))
