"""Reading jobs. Changing them is the queue's business."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stepwell.backend.store.tables import ACTIVE, FAILED, RUNNING, Job, Need, Study, StudyJob


def needs_of(session: Session, job_id: int) -> Sequence[Job]:
    needed = select(Job).join(Need, Need.needed_id == Job.id).where(Need.job_id == job_id)
    return session.scalars(needed.order_by(Need.position)).all()


def active_jobs(session: Session, limit: int) -> Sequence[Job]:
    """The running jobs, then the waiting ones by turn."""
    active = select(Job).where(Job.state.in_(ACTIVE))
    return session.scalars(
        active.order_by(Job.state != RUNNING, Job.turn, Job.id).limit(limit)
    ).all()


def count_active(session: Session) -> int:
    return session.scalars(select(func.count()).where(Job.state.in_(ACTIVE))).one()


def studies_wanting(session: Session, job_ids: Sequence[int]) -> dict[int, Study]:
    """For each job that a study wants, the newest such study."""
    links = select(StudyJob.job_id, Study).join(Study).where(StudyJob.job_id.in_(job_ids))
    return dict(session.execute(links.where(~Study.cancelled).order_by(Study.id)).all())


def unfinished_imports(session: Session) -> Sequence[Job]:
    found = select(Job).where(Job.kind == "import", Job.state.in_((*ACTIVE, FAILED)))
    return session.scalars(found.order_by(Job.id.desc())).all()
