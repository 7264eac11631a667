"""What people do to studies. Each action is one transaction, and none waits for the broker."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from stepwell.backend.jobs.planning import cancel_unwanted, enqueue
from stepwell.backend.services import Services
from stepwell.backend.store import studies
from stepwell.backend.store.datasets import dataset_named, material_of
from stepwell.backend.store.lookup import get
from stepwell.backend.store.scorings import scoring_of_job
from stepwell.backend.store.tables import Dataset, Study, StudyJob
from stepwell.errors import FieldError
from stepwell.study.design import Design
from stepwell.study.expansion import Slot, expand, in_order, scoring_work, work_of
from stepwell.study.reading import noting, read_design
from stepwell.study.settings import Curriculum, Teacher


def slots_for(services: Services, design: Design, dataset: Dataset) -> list[Slot]:
    check_size(services, design.run_count)
    return expand(design, material_of(dataset, services.files))


def check_size(services: Services, runs: int) -> None:
    mistakes: dict[str, str] = {}
    with noting(mistakes, "seeds"):
        services.config.limits.check("max_runs", runs, "runs in one study")
    if mistakes:
        raise FieldError(mistakes)


def design_of(study: Study) -> Design:
    return read_design(study.document | {"name": study.name, "dataset": study.dataset.name})


def launch(services: Services, design: Design) -> int:
    with services.database.plan() as session:
        dataset = dataset_named(session, design.dataset)
        study = Study(name=design.name, dataset=dataset, document=design.document())
        session.add(study)
        _want(services, session, study, design)
        return study.id


def cancel(services: Services, study_id: int) -> None:
    """Stop the study's jobs, except those that another study needs."""
    with services.database.plan() as session:
        get(session, Study, study_id).cancelled = True
        cancel_unwanted(session, select(StudyJob.job_id).where(StudyJob.study_id == study_id))


def retry(services: Services, study_id: int) -> None:
    """Queue what failed or was cancelled. Runs carry on from their checkpoints."""
    with services.database.plan() as session:
        study = get(session, Study, study_id)
        _want(services, session, study, design_of(study))


def add_seeds(services: Services, study_id: int, count: int) -> None:
    """Add the next `count` seeds. Only what is missing is run."""
    if count < 1:
        raise FieldError({"count": "Add at least one seed."})
    with services.database.plan() as session:
        study = get(session, Study, study_id)
        design = design_of(study)
        check_size(services, design.run_count // len(design.seeds) * (len(design.seeds) + count))
        unused = sorted({*range(len(design.seeds) + count)} - {*design.seeds})
        design = replace(design, seeds=[*design.seeds, *unused[:count]])
        study.document, study.seeds_added = design.document(), study.seeds_added + 1
        _want(services, session, study, design)


def score(services: Services, dataset_id: int, teacher: Teacher, rules: Curriculum) -> int:
    """Score a dataset outside any study, and return the scoring's id."""
    with services.database.plan() as session:
        dataset = get(session, Dataset, dataset_id)
        goal = scoring_work(teacher, rules, material_of(dataset, services.files))
        jobs = enqueue(session, in_order([goal]), dataset.snapshot_id)
        for job in jobs.values():
            job.pinned = True
        return scoring_of_job(session, jobs[goal.key].id).id


def _want(services: Services, session: Session, study: Study, design: Design) -> None:
    slots = slots_for(services, design, study.dataset)
    study.cancelled = False
    jobs = enqueue(session, work_of(slots), study.dataset.snapshot_id, design.needs_gpu)
    studies.link(session, study, slots, jobs)
