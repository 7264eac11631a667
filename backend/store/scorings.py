"""Scorings of a dataset."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.store.lookup import get
from stepwell.backend.store.tables import Dataset, Job, Scoring, StudyRun
from stepwell.errors import NotFoundError


def scorings_of(session: Session, snapshot_id: int | None) -> Sequence[Scoring]:
    """Newest first."""
    found = select(Scoring).join(Job).where(Job.snapshot_id == snapshot_id)
    return session.scalars(found.order_by(Scoring.id.desc())).all()


def scoring_of_job(session: Session, job_id: int) -> Scoring:
    return session.scalars(select(Scoring).where(Scoring.job_id == job_id)).one()


def baselines_viewed_on(session: Session, scoring_id: int) -> Sequence[StudyRun]:
    """The baselines of every study that uses this scoring, the newest study first."""
    places = select(StudyRun).where(StudyRun.scoring_id == scoring_id, StudyRun.arm == "baseline")
    return session.scalars(places.order_by(StudyRun.study_id.desc(), StudyRun.cell)).all()


def scoring_of_dataset(session: Session, dataset: Dataset, scoring_id: int) -> Scoring:
    scoring = get(session, Scoring, scoring_id)
    if scoring.job.snapshot_id != dataset.snapshot_id:
        raise NotFoundError(f"Scoring {scoring_id} is not of “{dataset.name}”.")
    return scoring
