"""The Workers page: the workers that are up, and why each queued job waits."""

from collections.abc import Mapping

from sqlalchemy.orm import Session

from stepwell.backend.admin.schemas import QueuedJob, Workers, WorkerStatus
from stepwell.backend.db.tables import RUNNING, Job
from stepwell.backend.queue import queries
from stepwell.backend.queue.progress import job_title, no_worker_for
from stepwell.backend.replies import from_attributes, validated
from stepwell.backend.runs.queries import run_ids_by_job
from stepwell.backend.schemas import Named
from stepwell.backend.studies.queries import arms_of_jobs

MOST_SHOWN = 200


def workers_view(session: Session, troubles: Mapping[str, str]) -> Workers:
    workers, queue = queries.live_workers(session), queries.active_jobs(session, MOST_SHOWN)
    ids = [job.id for job in queue]
    runs, studies = run_ids_by_job(session, ids), queries.studies_wanting(session, ids)
    titles = {
        job: f"{arm}, seed {seed}" + f", cell {cell + 1}" * (cell > 0)
        for job, arm, seed, cell in arms_of_jobs(session, ids)
    }
    unmet, active = queries.unmet_needs(session, ids), {job.key for job in queue}
    busy = {job.worker for job in queue if job.state == RUNNING}

    def reason(job: Job) -> str | None:
        if job.state == RUNNING:
            return None
        if job.id in unmet:
            return f"It needs the result of: {job_title(unmet[job.id]).lower()}."
        if job.parent_key in active:
            return "Another order is training the first stages that they share."
        if blocked := no_worker_for(job.queue, workers):
            return blocked
        if all(worker.name in busy for worker in workers if job.queue in worker.queues):
            return "Every worker that could take it is busy."
        return "The broker cannot be reached." if "broker" in troubles else "It is about to start."

    rows = [
        from_attributes(
            QueuedJob,
            job,
            title=titles.get(job.id) or job_title(job),
            worker=job.worker if job.state == RUNNING else None,
            reason=reason(job),
            run=runs.get(job.id),
            study=from_attributes(Named, studies[job.id]) if job.id in studies else None,
        )
        for job in queue
    ]
    doing = {row["worker"]: row for row in rows}
    statuses = [{"name": w.name, **w.environment, "job": doing.get(w.name)} for w in workers]
    return {
        "workers": [validated(WorkerStatus, status) for status in statuses],
        "queue": rows,
        "queued": queries.count_active(session),
        "troubles": dict(troubles),
    }
