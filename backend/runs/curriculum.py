"""A run's curriculum: all that decides which samples it drew in each epoch."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, Run, SnapshotRow
from stepwell.backend.queue.queries import needs_of
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.runs.run_groups import RunGroup
from stepwell.backend.runs.schemas import CurriculumFile
from stepwell.errors import InputError
from stepwell.methods.tasks import ByTasks
from stepwell.study.plans import Plan

FORMAT = 1


def curriculum_view(session: Session, files: Files, run_id: int) -> CurriculumFile:
    job, group = get(session, Run, run_id).job, RunGroup.load(session, f"run:{run_id}")
    plan = Plan.from_json(job.spec)
    train = Samples(files, group.dataset, "train", None, group.snapshot)
    if plan.logged:
        raise InputError(f"Run {run_id} is trained elsewhere, so its curriculum is not known here.")
    ranks = rankings = None
    if plan.rule.needs_scores:
        if (scoring := needs_of(session, job.id)[0]).state != FINISHED:
            raise InputError(f"Run {run_id} has no curriculum until its teacher has finished.")
        ranks = files.load(scoring.result["columns"]["train"]["rank"]).tolist()
    if isinstance(plan.rule, ByTasks) and plan.rule.observes:
        if job.state != FINISHED:
            raise InputError(f"Losses choose the tasks of run {run_id}, so it must finish first.")
        kept = (row.tasks or {} for row in epochs_of(session, [run_id])[run_id])
        rankings = [own["ranking"] for own in kept if "ranking" in own]
    whole = session.get_one(SnapshotRow, job.snapshot.base_id or job.snapshot_id).value
    return {
        "stepwell_curriculum": FORMAT,
        "dataset": group.dataset.name,
        "arm": group.arm,
        "plan": job.spec,
        "data": group.snapshot.derived,
        "files": [train.names[sample].decode() for sample in train.data.ids],
        "index": np.searchsorted(files.load(whole.splits["train"]), train.data.ids).tolist(),
        "labels": train.data.labels.tolist(),
        "ranks": ranks,
        "rankings": rankings,
    }
