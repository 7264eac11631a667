"""Putting work into the queue and taking it out again. Call these inside `Database.plan`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import Select, exists, select, update
from sqlalchemy.orm import Session

from stepwell.backend.datasets.queries import snapshot_row
from stepwell.backend.db.database import Now
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import (
    ACTIVE,
    ANY,
    CANCELLED,
    FAILED,
    GPU,
    WAITING,
    Dataset,
    Job,
    Need,
    Run,
    Scoring,
    Study,
    StudyJob,
)
from stepwell.backend.queue.leases import logged
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.curriculum.types import Array
from stepwell.study.jobs import JobSpec, branches

ROW_OF_KIND: dict[str, type[Run | Scoring]] = {"run": Run, "scoring": Scoring}


def jobs_by_key(session: Session, works: Iterable[JobSpec]) -> dict[str, Job]:
    keys = [work.key for work in works]
    return {job.key: job for job in session.scalars(select(Job).where(Job.key.in_(keys)))}


def current_turn(session: Session) -> float:
    """The turn of the job that was started last: the queue's own clock."""
    latest = select(Job.turn).where(Job.started.is_not(None)).order_by(Job.started.desc())
    return session.scalar(latest.limit(1)) or 0.0


def enqueue(session: Session, works: Sequence[JobSpec], needs_gpu: bool = False) -> dict[str, Job]:
    """The job of each work, by key: made if it is new, and revived if it failed or was cancelled.

    Turns are self-clocked fair queueing. A job's turn is that of the job started last, plus the
    cost of this batch's jobs up to and including it. So short jobs go first, and batches share
    the workers' time evenly, however many jobs each has.
    """
    jobs = jobs_by_key(session, works)
    turn = current_turn(session)
    snapshots = {work.snapshot.key: work.snapshot for work in works}
    rows = {key: snapshot_row(session, snapshot) for key, snapshot in snapshots.items()}
    new = [work for work in works if work.key not in jobs]
    revived = {key for key, job in jobs.items() if job.state in (FAILED, CANCELLED)}
    afresh = branches(
        work
        for work in works
        if work.key not in jobs or (work.key in revived and not jobs[work.key].checkpoint)
    )
    for work in works:
        queue = GPU if needs_gpu and work.kind == "run" else ANY
        job, branch = jobs.get(work.key), afresh.get(work.key)
        if job is None:
            job = jobs[work.key] = Job(
                kind=work.kind, key=work.key, snapshot_id=rows[work.snapshot.key].id, spec=work.spec
            )
        if branch:
            job.trunk, job.shared_epochs, job.cost = branch
        if branch or work.key in revived:
            turn += job.cost
            job.state, job.queue, job.turn = WAITING, queue, turn
            job.error, job.ended, job.losses = None, None, 0
        elif job.state == WAITING:
            turn += job.cost
            job.turn = min(job.turn, turn)
            if (job.queue, queue) == (GPU, ANY):
                job.queue, job.trunk = ANY, None
    session.add_all(jobs[work.key] for work in new)
    session.flush()
    for work in new:
        job_id = jobs[work.key].id
        session.add_all(
            Need(job_id=job_id, position=position, needed_id=jobs[need.key].id)
            for position, need in enumerate(work.needs)
        )
        if work.kind in ROW_OF_KIND:
            session.add(ROW_OF_KIND[work.kind](job_id=job_id))
    session.flush()
    return jobs


def cancel_unwanted(session: Session, job_ids: Select[int] | Sequence[int]) -> None:
    """Cancel those of these jobs that no study wants. Their workers notice within a second."""
    wanted = exists().where(
        StudyJob.job_id == Job.id, StudyJob.study_id == Study.id, ~Study.cancelled
    )
    session.flush()
    session.execute(
        update(Job)
        .where(Job.id.in_(job_ids), Job.state.in_(ACTIVE), ~Job.pinned, ~wanted)
        .values(state=CANCELLED, ended=Now(), log=logged("Cancelled."))
        .execution_options(synchronize_session=False)
    )


@contextmanager
def planning(
    services: Services, dataset_id: int, unsaved: Mapping[str, Array]
) -> Iterator[Session]:
    """Store the derived arrays, and only then take the planning lock, if the dataset is left."""
    with locked_files(services) as files:
        for array in unsaved.values():
            files.save(array)
        with services.database.plan() as session:
            get(session, Dataset, dataset_id)
            yield session
