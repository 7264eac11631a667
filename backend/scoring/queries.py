"""Scorings of a dataset."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Job, Scoring, SnapshotRow, StudyRun
from stepwell.errors import NotFoundError


def scorings_of(
    session: Session, snapshot_id: int | None, derived: bool = False
) -> Sequence[Scoring]:
    """Newest first. With `derived`, they are followed by those of data derived from it."""
    original = SnapshotRow.id == snapshot_id
    chosen = original | (SnapshotRow.base_id == snapshot_id) if derived else original
    query = select(Scoring).join(Job).join(SnapshotRow).where(chosen)
    return session.scalars(query.order_by(~original, Scoring.id.desc())).all()


def scoring_of_job(session: Session, job_id: int) -> Scoring:
    return session.scalars(select(Scoring).where(Scoring.job_id == job_id)).one()


def baselines_viewed_on(session: Session, scoring_id: int) -> Sequence[StudyRun]:
    """The baselines of every study that uses this scoring, the newest study first."""
    query = select(StudyRun).where(StudyRun.scoring_id == scoring_id, StudyRun.arm == "baseline")
    return session.scalars(query.order_by(StudyRun.study_id.desc(), StudyRun.cell)).all()


def scoring_of_dataset(session: Session, dataset: Dataset, scoring_id: int) -> Scoring:
    scoring = get(session, Scoring, scoring_id)
    if dataset.snapshot_id not in (scoring.job.snapshot_id, scoring.job.snapshot.base_id):
        raise NotFoundError(f"Scoring {scoring_id} is not of “{dataset.name}”.")
    return scoring
