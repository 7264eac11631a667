"""Adding a run that was trained elsewhere to a study, and taking such an arm out again."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from sqlalchemy.orm import Session

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.logged import read_predictions
from stepwell.arrays.matching import Matching
from stepwell.arrays.per_sample import mean_mark, packed
from stepwell.backend.db.database import Now
from stepwell.backend.db.lookup import LARGEST_ID, get
from stepwell.backend.db.tables import FINISHED, EpochRow, Study, StudyJob, StudyRun
from stepwell.backend.services import Services
from stepwell.backend.storage.locks import locked_files
from stepwell.backend.studies import queries
from stepwell.backend.studies.actions import check_size
from stepwell.backend.studies.queries import design_of
from stepwell.curriculum.types import Array
from stepwell.errors import FieldError, InputError, NotFoundError
from stepwell.study.arms import LOGGED
from stepwell.study.design import Design
from stepwell.study.reading import read_design

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=1, le=LARGEST_ID)]


class LoggedEpoch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    updates: Count = Field(description="In this epoch alone.")
    samples: Count = Field(description="The distinct samples in use.")
    test_loss: FiniteFloat
    train_loss: FiniteFloat | None = None
    train_accuracy: float | None = Field(None, ge=0, le=1)
    lr: FiniteFloat | None = None
    seconds: FiniteFloat | None = None


class LoggedRun(BaseModel):
    model_config = ConfigDict(extra="forbid")

    arm: Text
    seed: int
    cell: int = Field(0, ge=0, le=LARGEST_ID)
    against: Text | None = Field(None, description="For a new arm; by default the baseline.")
    settings: dict[Text, Text] = Field({}, max_length=100, description="Shown with the run.")
    file: str = Field(description="An upload: an .npz of `predicted` and `labels`.")
    epochs: list[LoggedEpoch] = Field([], max_length=10_000)
    planned: int | None = Field(
        None, ge=1, description="In place of `epochs`: only check that so many could be logged."
    )

    @model_validator(mode="after")
    def _logs_or_checks(self) -> "LoggedRun":
        if bool(self.epochs) == bool(self.planned):
            raise ValueError("give either epochs or planned")
        return self


def log_run(services: Services, study_id: int, run: LoggedRun, path: Path) -> int | None:
    """Returns the run's id, or None if it was only checked."""
    files, arm, count = services.files, run.arm.strip().lower(), run.planned or len(run.epochs)
    with services.database.read() as session:
        study = get(session, Study, study_id)
        dataset, data = study.dataset, queries.places_in_cell(session, study_id, run.cell)[0].data
        _with_arm(services, session, study, run, arm, count)
    truth = data.open(files, "test").labels
    matching = Matching(path.name, data, Blobs(files, dataset.extras["names"]), files)
    predicted = read_predictions(path, matching, truth, dataset.classes)
    if len(predicted) != len(run.epochs):
        raise InputError(
            f"There are {len(run.epochs)} epochs, and predictions of {len(predicted)}."
        )
    if run.planned:
        return None
    with locked_files(services) as locked:
        stored = locked.save(predicted[-1])
        with services.database.plan() as session:
            study = get(session, Study, study_id)
            design = _with_arm(services, session, study, run, arm, count)
            if arm not in study.document["arms"]:
                queries.reserve(session, study, design, arm)
                study.document = design.document()
            place = session.get_one(StudyRun, (study_id, run.cell, arm, run.seed))
            _record(session, place, run, predicted == truth, stored)
            return place.run_id


def remove_arm(services: Services, study_id: int, arm: str) -> None:
    with services.database.plan() as session:
        study = get(session, Study, study_id)
        design = design_of(study)
        if arm not in design.arms or design.arm(arm).like != LOGGED:
            raise NotFoundError(f"Study {study_id} has no arm “{arm}” that was trained elsewhere.")
        if design.arms == [arm] or any(own.against == arm for own in design.own_arms.values()):
            raise InputError(f"“{arm}” is the only arm, or the control of another.")
        own = {name: each for name, each in design.own_arms.items() if name != arm}
        rest = replace(design, arms=[name for name in design.arms if name != arm], own_arms=own)
        study.document = rest.document()
        queries.unlink_arm(session, study_id, arm)


def _with_arm(
    services: Services, session: Session, study: Study, run: LoggedRun, arm: str, epochs: int
) -> Design:
    """The design that has a free place for this run."""
    design = design_of(study)
    if study.dataset.snapshot.value.questions:
        raise InputError("Runs on questions cannot be logged from elsewhere.")
    if run.seed not in design.seeds:
        seeds = ", ".join(map(str, design.seeds))
        raise FieldError({"seed": f"Runs are paired by seed, and this study has {seeds}."})
    if arm not in design.arms:
        table = {"like": LOGGED, "against": run.against or ""}
        if list(design.cells())[run.cell].student.epochs != epochs:
            table["student.epochs"] = str(epochs)
        document = design.document()
        design = read_design(document | {"arm": document.get("arm", {}) | {arm: table}})
        check_size(services, design.run_count)
        return design
    if design.arm(arm).like != LOGGED:
        raise FieldError({"arm": f"“{arm}” is trained by Stepwell. Give yours another name."})
    if run.against and run.against.strip().lower() != (design.arm(arm).against or "baseline"):
        raise FieldError({"against": f"“{arm}” already has another control."})
    job = session.get_one(StudyRun, (study.id, run.cell, arm, run.seed)).run.job
    if job.state == FINISHED:
        raise FieldError(
            {"seed": f"“{arm}” has a run with seed {run.seed}, which is never replaced."}
        )
    if (planned := list(design.cells())[run.cell].under(design.arm(arm)).student.epochs) != epochs:
        raise FieldError({"epochs": f"The runs of “{arm}” have {planned}, and this one {epochs}."})
    return design


def _record(
    session: Session, place: StudyRun, run: LoggedRun, correct: Array, predicted: str
) -> None:
    job, updates = place.run.job, 0
    for number, (epoch, marks) in enumerate(zip(run.epochs, correct, strict=True), 1):
        updates += epoch.updates
        figures = epoch.model_dump() | {"updates": updates, "accuracy": mean_mark(marks)}
        session.add(EpochRow(run_id=place.run_id, epoch=number, correct=packed(marks), **figures))
    job.state, job.ended, job.done, job.total = FINISHED, Now(), len(correct), len(correct)
    job.result = {"accuracy": mean_mark(correct[-1]), "updates": updates, "predicted": predicted}
    job.result |= {"settings": run.settings}
    session.add(StudyJob(study_id=place.study_id, job_id=job.id, reused=False))
