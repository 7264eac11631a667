"""A study that is both here and in a backup, and has gained or lost seeds or logged arms since.

It gets the seeds and arms of both. Only the arms that are trained elsewhere can differ, since the
others are fixed at the launch, and their runs are the same jobs on both sides.
"""

from collections import defaultdict
from itertools import product
from uuid import uuid4

from sqlalchemy import delete
from sqlalchemy.orm import Session

from stepwell.backend.db.tables import FINISHED, UNLOGGED, Job, Run, Study, StudyRun
from stepwell.backend.studies.queries import places_of
from stepwell.study.arms import LOGGED

Places = dict[tuple[int, int], StudyRun]
"""By cell and seed."""


class Overlap:
    def __init__(self, source: Session, target: Session, theirs: Study, own: Study) -> None:
        self._target, self.theirs, self._own = target, theirs, own
        self._there, self._here = _by_arm(source, theirs), _by_arm(target, own)
        self.arms_left_out: list[str] = []
        """Another arm has taken their name, or that of their control."""
        self.runs_left_out = list[Run]()

    def join_documents(self) -> None:
        """Before the backup's rows are copied."""
        here, there = self._own.document, self.theirs.document
        tables, arms = dict(here.get("arm", {})), list(here["arms"])
        for arm in (arm for arm in self._there if arm not in there["arms"]):
            self.runs_left_out += [place.run for place in self._there[arm].values()]
        for arm in there["arms"]:
            if (table := there.get("arm", {}).get(arm, {})).get("like") != LOGGED:
                continue
            if self._is_taken(arm) or table.get("against") in self.arms_left_out:
                self.arms_left_out.append(arm)
                self.runs_left_out += [place.run for place in self._there[arm].values()]
                continue
            self._keep_one_run_a_place(arm)
            arms += [arm] * (arm not in arms)
            tables.setdefault(arm, table)
        seeds = list(dict.fromkeys([*here["seeds"], *there["seeds"]]))
        self._own.document = (
            here | {"arms": arms, "seeds": seeds} | ({"arm": tables} if tables else {})
        )
        self._own.seeds_added = max(self._own.seeds_added, self.theirs.seeds_added)

    def fill_gaps(self) -> None:
        """Afterwards: an arm of one side needs places for the seeds that only the other had."""
        document, places = self._own.document, _by_arm(self._target, self._own)
        filled = {key: place for own in places.values() for key, place in own.items()}
        for arm, table in document.get("arm", {}).items():
            of_cell = {cell: place for (cell, _), place in places[arm].items()}
            for cell, seed in product(of_cell, document["seeds"]):
                if table.get("like") == LOGGED and (cell, seed) not in places[arm]:
                    self._reserve(of_cell[cell], seed, filled.get((cell, seed), of_cell[cell]))

    def _is_taken(self, arm: str) -> bool:
        """Whether the arm of that name here has none of the backup's runs."""
        here, there = (
            {place.run.job.key for place in side[arm].values()}
            for side in (self._here, self._there)
        )
        return bool(here) and not here & there

    def _keep_one_run_a_place(self, arm: str) -> None:
        for key in {*self._here[arm]} & {*self._there[arm]}:
            own, theirs = self._here[arm][key].run, self._there[arm][key].run
            if own.job.key == theirs.job.key:
                continue
            if (own.job.state, theirs.job.state) == (UNLOGGED, FINISHED):
                self._target.execute(delete(Job).where(Job.id == own.job_id))
            else:
                self.runs_left_out.append(theirs)

    def _reserve(self, like: StudyRun, seed: int, beside: StudyRun) -> None:
        job = Job(
            kind="run", key=uuid4().hex, spec=like.run.job.spec | {"seed": seed}, state=UNLOGGED,
            snapshot_id=like.run.job.snapshot_id, queue="", cost=0, turn=0,
        )  # fmt: skip
        place = {"study_id": like.study_id, "cell": like.cell, "arm": like.arm, "seed": seed}
        self._target.add(StudyRun(**place, run=Run(job=job), scoring_id=beside.scoring_id))


def _by_arm(session: Session, study: Study) -> dict[str, Places]:
    found: dict[str, Places] = defaultdict(dict)
    for place in places_of(session, [study.id]):
        found[place.arm][place.cell, place.seed] = place
    return found
