"""Studies, and their links to the runs and jobs that they share with other studies."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from stepwell.backend.datasets.queries import snapshot_row
from stepwell.backend.db.deletion import delete_jobs
from stepwell.backend.db.lookup import plain_rows
from stepwell.backend.db.tables import (
    FINISHED,
    RUNNING,
    UNLOGGED,
    Dataset,
    Job,
    Json,
    Run,
    Scoring,
    Study,
    StudyJob,
    StudyRun,
    Tag,
)
from stepwell.errors import NotFoundError
from stepwell.study.arms import LOGGED
from stepwell.study.design import Design
from stepwell.study.expansion import PlannedRun
from stepwell.study.jobs import JobSpec
from stepwell.study.plans import Plan
from stepwell.study.reading import read_design

JobStates = tuple[tuple[Any, ...], ...]
"""For each state of a study's jobs: the state, their count, and sums that change when one does."""


class Search(NamedTuple):
    words: str = ""
    tag: str = ""
    archived: bool = False


def recent_studies(
    session: Session,
    limit: int,
    offset: int = 0,
    dataset_id: int | None = None,
    search: Search | None = None,
) -> Sequence[Study]:
    newest = select(Study).order_by(Study.id.desc()).limit(limit).offset(offset)
    chosen = newest if dataset_id is None else newest.where(Study.dataset_id == dataset_id)
    words, tag, archived = search or Search()
    chosen = chosen.where(Study.archived == archived)
    if tag:
        chosen = chosen.where(Study.tags.any(Tag.name == tag.replace("\0", "").lower()))
    for word in words.replace("\0", "").split()[:20]:
        name, author, dataset, tagged = (
            column.icontains(word, autoescape=True)
            for column in (Study.name, Study.author, Dataset.name, Tag.name)
        )
        chosen = chosen.where(name | author | Study.dataset.has(dataset) | Study.tags.any(tagged))
    return session.scalars(chosen).all()


def all_tags(session: Session) -> Sequence[str]:
    return session.scalars(select(Tag.name).distinct().order_by(Tag.name)).all()


def link(session: Session, study: Study, slots: Sequence[PlannedRun], jobs: dict[str, Job]) -> None:
    """Tie the study to these jobs and fill its slots. Links that exist stay as they are."""
    wanted = set(session.scalars(select(StudyJob.job_id).where(StudyJob.study_id == study.id)))
    session.add_all(
        StudyJob(study_id=study.id, job_id=job.id, reused=job.state == "finished")
        for job in jobs.values()
        if job.id not in wanted
    )
    ids = [job.id for job in jobs.values()]
    runs, scorings = (
        dict(session.execute(select(table.job_id, table.id).where(table.job_id.in_(ids))).all())
        for table in (Run, Scoring)
    )
    filled = {(place.cell, place.arm, place.seed) for place in places_of(session, [study.id])}
    session.add_all([
        StudyRun(
            study_id=study.id, cell=slot.cell, arm=slot.arm, seed=slot.seed,
            run_id=runs[jobs[slot.run.key].id] if slot.run.key else _unlogged(session, slot.run),
            scoring_id=scorings[jobs[slot.scoring.key].id] if slot.scoring else None,
        )
        for slot in slots
        if (slot.cell, slot.arm, slot.seed) not in filled
    ])  # fmt: skip


def _unlogged(session: Session, work: JobSpec) -> int:
    """A run's place until it is logged. It is this study's alone, so its key is random."""
    data = snapshot_row(session, work.snapshot)
    job = Job(
        kind="run",
        key=uuid4().hex,
        spec=work.spec,
        snapshot=data,
        state=UNLOGGED,
        queue="",
        cost=0,
        turn=0,
    )
    session.add(run := Run(job=job))
    session.flush()
    return run.id


def reserve(session: Session, study: Study, design: Design, arm: str) -> None:
    """Give an arm that is trained elsewhere a place beside each of the first arm's."""
    cells = list(design.cells())
    for place in [p for p in places_of(session, [study.id]) if p.arm == design.arms[0]]:
        plan = Plan.of_student(cells[place.cell].under(design.arm(arm)), LOGGED, place.seed)
        run_id = _unlogged(session, JobSpec(LOGGED, "", plan.to_json(), place.data))
        own = {"cell": place.cell, "seed": place.seed, "scoring_id": place.scoring_id}
        session.add(StudyRun(study_id=study.id, arm=arm, run_id=run_id, **own))


def unlink_arm(session: Session, study_id: int, arm: str) -> None:
    """Delete the runs of an arm that was trained elsewhere."""
    own = (
        select(Run.job_id).join(StudyRun).where(StudyRun.study_id == study_id, StudyRun.arm == arm)
    )
    delete_jobs(session, session.scalars(own).all())


def places_of(session: Session, study_ids: Sequence[int]) -> Sequence[StudyRun]:
    places = select(StudyRun).where(StudyRun.study_id.in_(study_ids))
    return session.scalars(places.order_by(StudyRun.cell, StudyRun.seed)).all()


def places_in_cell(
    session: Session, study_id: int, cell: int, arms: Sequence[str] | None = None
) -> Sequence[StudyRun]:
    places = select(StudyRun).where(StudyRun.study_id == study_id, StudyRun.cell == cell)
    places = places if arms is None else places.where(StudyRun.arm.in_(arms))
    if found := session.scalars(places.order_by(StudyRun.seed)).all():
        return found
    raise NotFoundError(f"Study {study_id} has no cell {cell}.")


def running_places(session: Session, study_id: int) -> Sequence[StudyRun]:
    running = select(Run.id).join(Job).where(Job.state == RUNNING)
    own = select(StudyRun).where(StudyRun.study_id == study_id, StudyRun.run_id.in_(running))
    return session.scalars(own).all()


def place_rows(session: Session, study_ids: Sequence[int]) -> Sequence[StudyRun]:
    """Without their runs and scorings."""
    own = select(StudyRun.__table__).where(StudyRun.study_id.in_(study_ids))
    return plain_rows(session, StudyRun, own.order_by(StudyRun.cell, StudyRun.seed))


def count_finished(session: Session, study_id: int) -> int:
    own = select(func.count()).select_from(StudyRun).join(Run).join(Job)
    return session.scalars(own.where(StudyRun.study_id == study_id, Job.state == FINISHED)).one()


def places_of_run(session: Session, run_id: int) -> list[tuple[StudyRun, Study]]:
    places = select(StudyRun, Study).join(Study).where(StudyRun.run_id == run_id)
    return [(place, study) for place, study in session.execute(places.order_by(Study.id.desc()))]


def jobs_of(session: Session, study_id: int) -> list[tuple[Job, bool]]:
    """Each job that the study wants, and whether it was reused."""
    linked = select(Job, StudyJob.reused).join(StudyJob).where(StudyJob.study_id == study_id)
    return [(job, reused) for job, reused in session.execute(linked.order_by(Job.id))]


def job_states(session: Session, study_ids: Sequence[int]) -> dict[int, JobStates]:
    """A finished job never changes. Any other changes its state or attempt before its result."""
    at_rest = case((Job.state == RUNNING, 0), else_=Job.done)
    sums = (func.count(), *map(func.sum, (Job.id, Job.attempt, at_rest)))
    own = (
        select(StudyJob.study_id, Job.state, *sums)
        .join(Job)
        .where(StudyJob.study_id.in_(study_ids))
    )
    found: dict[int, JobStates] = defaultdict(tuple)
    for study_id, *rest in session.execute(
        own.group_by(StudyJob.study_id, Job.state).order_by(Job.state)
    ):
        found[study_id] += (tuple(rest),)
    return found


def count_studies(session: Session, dataset_id: int) -> int:
    return session.scalars(select(func.count()).where(Study.dataset_id == dataset_id)).one()


def unfinished_studies(session: Session, name: str, author: str) -> Sequence[Study]:
    """Those of that name and author that want a job which has not finished, the newest first."""
    left = select(StudyJob.study_id).join(Job).where(Job.state.not_in([FINISHED, UNLOGGED]))
    own = select(Study).where(Study.name == name, Study.author == author, ~Study.archived)
    return session.scalars(own.where(Study.id.in_(left)).order_by(Study.id.desc())).all()


def run_jobs(session: Session, study_id: int) -> dict[tuple[int, str, int], tuple[str, Json]]:
    """By cell, arm and seed: the key and the spec of the job that fills that place."""
    places = select(StudyRun.cell, StudyRun.arm, StudyRun.seed, Job.key, Job.spec)
    own = places.join(Run, StudyRun.run_id == Run.id).join(Job).where(StudyRun.study_id == study_id)
    return {(cell, arm, seed): (key, spec) for cell, arm, seed, key, spec in session.execute(own)}


def with_added_seeds(session: Session, snapshot_id: int) -> Sequence[Study]:
    """The studies of this data whose seeds were added to after their launch."""
    own = Study.dataset.has(Dataset.snapshot_id == snapshot_id)
    return session.scalars(select(Study).where(own, Study.seeds_added > 0)).all()


def study_named(session: Session, name: str) -> Study | None:
    return session.scalar(select(Study).where(Study.name == name).order_by(Study.id).limit(1))


def arms_of_jobs(session: Session, job_ids: Sequence[int]) -> list[tuple[int, str, int, int]]:
    """Each job's id with the arm, seed and cell of every place that it has, the newest last."""
    places = select(Run.job_id, StudyRun.arm, StudyRun.seed, StudyRun.cell).join(Run)
    found = session.execute(places.where(Run.job_id.in_(job_ids)).order_by(StudyRun.study_id))
    return [(job_id, arm, seed, cell) for job_id, arm, seed, cell in found]


def confirming_studies(session: Session, study_ids: Sequence[int]) -> Sequence[Study]:
    """The oldest first. A study that has gained seeds may have chosen several orders in turn."""
    found = select(Study).where(Study.confirms_id.in_(study_ids))
    return session.scalars(found.order_by(Study.id)).all()


def design_of(study: Study) -> Design:
    return _stored_design(
        json.dumps(study.document | {"name": study.name, "dataset": study.dataset.name})
    )


@lru_cache(maxsize=256)
def _stored_design(document: str) -> Design:
    return read_design(json.loads(document))
