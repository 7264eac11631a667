"""A run hands a checkpoint of its first epochs to the runs that begin as it does, which resume."""

from collections.abc import Sequence

from sqlalchemy import insert, literal, select
from sqlalchemy.orm import Session

from stepwell.backend.db.tables import WAITING, EpochRow, Job, Json, Run
from stepwell.backend.queue.leases import append_log
from stepwell.backend.runs.queries import restart_from, run_of_job


def waiting_branches(session: Session, parent: Job) -> Sequence[Job]:
    waiting = select(Job).where(Job.state == WAITING, Job.parent_key == parent.key)
    return session.scalars(waiting).all()


def hand_over(fenced: Session, parent: Run, branch_id: int, checkpoint: Json) -> bool:
    """False if the branch no longer waits. A cancel that holds its row is not waited for."""
    waits = (Job.state == WAITING, Job.parent_key == parent.job.key)
    own = select(Job).where(Job.id == branch_id, Job.shared_epochs == checkpoint["epoch"], *waits)
    if (job := fenced.scalar(own.with_for_update(skip_locked=True))) is None:
        return False
    run = run_of_job(fenced, job.id)
    restart_from(fenced, run.id, 0, parent.environment)
    copied = [column for column in EpochRow.__table__.columns if column.name != "run_id"]
    rows = select(literal(run.id), *copied).where(EpochRow.run_id == parent.id)
    fenced.execute(insert(EpochRow).from_select(["run_id", *(c.name for c in copied)], rows))
    job.parent_key, job.checkpoint = None, checkpoint
    job.done, job.total = job.shared_epochs, parent.job.total
    job.log = append_log(f"Run {parent.id} trained the {job.done} epochs that the two share.")
    return True
