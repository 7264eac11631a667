"""One side of a comparison: an arm, written `<study>:<cell>:<arm>`, or a run, `run:<id>`."""

import re
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.queries import dataset_of_snapshot
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Dataset, Json, Run, Scoring, Study, StudyRun
from stepwell.backend.queue.queries import needs_of
from stepwell.backend.studies.queries import places_in_cell, places_of_run
from stepwell.errors import InputError, NotFoundError
from stepwell.study.describing import describe_data, describe_teacher, plan_settings, teacher_of
from stepwell.study.plans import Plan

RUN = re.compile(r"run:([0-9]{1,9})")
ARM = re.compile(r"([0-9]{1,9}):([0-9]{1,9}):(.+)")


@dataclass(frozen=True)
class Side:
    item: str
    arm: str
    origin: str
    """Where it is from, in a few words."""
    address: str
    runs: dict[int, Run]
    """By seed."""
    dataset: Dataset
    scoring: Scoring | None
    """The one whose levels its study views it on."""
    study_id: int | None = None
    cell: int | None = None
    """That of an arm. A single run has none."""

    @classmethod
    def open(cls, session: Session, item: str) -> "Side":
        if match := RUN.fullmatch(item):
            run = get(session, Run, int(match[1]))
            named, runs = (f"run {run.id}", f"/runs/{run.id}"), {run.job.spec["seed"]: run}
            for place, study in places_by_age(session, run.id):
                return cls(item, place.arm, *named, runs, study.dataset, place.scoring, study.id)
            return cls(
                item, "teacher", *named, runs, dataset_of_snapshot(session, run.job.snapshot), None
            )
        if not (match := ARM.fullmatch(item)):
            raise InputError(f"“{item}” is neither <study>:<cell>:<arm> nor run:<id>.")
        study, cell, arm = get(session, Study, int(match[1])), int(match[2]), match[3]
        try:
            places = places_in_cell(session, study.id, cell, [arm.replace("\0", "?")])
        except NotFoundError as error:
            reason = f"There is no arm “{arm}” in {_origin(study.id, cell)}."
            raise NotFoundError(reason) from error
        origin = _origin(study.id, cell)
        address, runs = f"/studies/{study.id}?cell={cell}", {p.seed: p.run for p in places}
        return cls(
            item, arm, origin, address, runs, study.dataset, places[0].scoring, study.id, cell
        )

    @property
    def snapshot(self) -> Snapshot:
        return next(iter(self.runs.values())).job.snapshot.value

    def settings(self, session: Session) -> Json:
        job, snapshot = next(iter(self.runs.values())).job, self.snapshot
        earlier = self.dataset.snapshot.key not in (snapshot.key, snapshot.base)
        found = {"dataset": self.dataset.name + ", before its review" * earlier}
        found |= {"data": describe_data(snapshot.derived) or "as imported"}
        for spec in (need.spec for need in needs_of(session, job.id)):
            if "teacher" in spec:
                found |= {"teacher": describe_teacher(teacher_of(spec["teacher"]))}
                found |= {"score": spec["score"]}
            else:
                found |= {"backbone": f"{spec['backbone']} at {spec['size']} px"}
        own: Json = job.result.get("settings", {})
        return own | found | plan_settings(Plan.from_json(job.spec))

    def shares_runs(self, other: "Side") -> bool:
        return any(other.runs.get(seed) is run for seed, run in self.runs.items())

    def shares_test_set(self, other: "Side", files: Files) -> bool:
        a, b = self.snapshot, other.snapshot
        mine, theirs = (
            (data.inputs, data.questions, data.texts, data.splits["test"]) for data in (a, b)
        )
        return mine == theirs and np.array_equal(
            a.open(files, "test").labels, b.open(files, "test").labels
        )


def places_by_age(session: Session, run_id: int) -> list[tuple[StudyRun, Study]]:
    """The first names the run, so that a later study that reuses it never renames it."""

    def age(place: StudyRun, study: Study) -> tuple[int, int, int]:
        return study.id, place.cell, study.document["arms"].index(place.arm)

    return sorted(places_of_run(session, run_id), key=lambda found: age(*found))


def item_name(item: str) -> str:
    """In words, from the item alone: what it stood for may have been deleted."""
    if match := ARM.fullmatch(item):
        return f"{match[3]} ({_origin(int(match[1]), int(match[2]))})"
    return item.replace(":", " ")


def _origin(study_id: int, cell: int) -> str:
    return f"study {study_id}" + f", cell {cell + 1}" * (cell > 0)


def labels_for(sides: list[Side]) -> list[str]:
    """The arms' names, with their origin where that is not the same for all."""
    alike = len({side.origin for side in sides}) == 1
    return [side.arm if alike else f"{side.arm} ({side.origin})" for side in sides]
