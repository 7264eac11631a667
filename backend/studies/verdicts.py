"""Which arms of a cell are compared with which, and what a reader must know beside each verdict."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from statistics import fmean

from sqlalchemy.orm import Session

from stepwell.backend.db.tables import ACTIVE, FINISHED, Run, Study, StudyRun
from stepwell.backend.replies import from_attributes
from stepwell.backend.studies.headlines import headline
from stepwell.backend.studies.queries import design_of, runs_in_cell
from stepwell.backend.studies.schemas import BaseVerdict, FinalVerdict, Spreads
from stepwell.curriculum.statistics import spreads
from stepwell.curriculum.verdicts import Pair, Verdict, judge_family, unconfirmed
from stepwell.methods.base import Effect
from stepwell.study.controls import effect_of, families
from stepwell.study.design import Cell, Design

EFFECT_NAMES: dict[Effect, str] = {
    "ordering": "Ordering effect",
    "pacing": "Pacing effect",
    "whole": "Whole effect",
    "review": "Effect of the review",
}

BySeed = Mapping[int, Run]


class CellRuns:
    """The runs of one cell of a study, and the comparisons between its arms."""

    def __init__(self, design: Design, cell: Cell, study_runs: Sequence[StudyRun]) -> None:
        self.design, self.cell, self.study_runs = design, cell, study_runs
        self.by_arm: dict[str, dict[int, Run]] = {arm: {} for arm in design.arms}
        for each in study_runs:
            self.by_arm[each.arm][each.seed] = each.run
        first: dict[int, str] = {}
        self.same_as = {
            arm: first.setdefault(own[design.seeds[0]].id, arm) for arm, own in self.by_arm.items()
        }
        """For each arm, the first that is the same run."""
        self.families = families(design, cell, self.same_as)
        self.orders = [
            arm.name
            for arm in map(design.arm, design.arms)
            if design.method(arm.name).order
            and not arm.changes
            and self.same_as[arm.name] == arm.name
        ]
        """The arms that differ in nothing but the order of their bins or groups."""
        in_digits = ([arm for arm in family if arm.isdigit()] for family in self.families.values())
        self.among_many = {arm for own in in_digits if len(own) > 1 for arm in own}
        """The orders that share their control with others, so that one may lead by luck."""

    @classmethod
    def load(cls, session: Session, study: Study, number: int) -> "CellRuns":
        design, study_runs = design_of(study), runs_in_cell(session, study.id, number)
        return cls(design, next(islice(design.cells(), number, None)), study_runs)

    def stage_ends(self) -> dict[str, list[int]]:
        return {arm: self.cell.under(self.design.arm(arm)).stage_ends for arm in self.design.arms}

    def verdicts(self) -> list[FinalVerdict]:
        """Each control's arms are one family for Holm's correction."""
        found = [
            self._described(self.mark_unconfirmed(verdict))
            for control in self.families
            for verdict in judge_family(self._pairs(control))
        ]
        order = [*EFFECT_NAMES, None]
        return sorted(found, key=lambda verdict: order.index(verdict["effect"]))

    def judged_as(self, arm: str, control: str, pair: Pair) -> Verdict:
        """One of these comparisons within its family, with the names and direction of `pair`."""
        pairs, index = self._pairs(control), self.families[control].index(arm)
        pairs[index] = pair
        return judge_family(pairs)[index]

    def mark_unconfirmed(self, verdict: Verdict) -> Verdict:
        return unconfirmed(verdict) if verdict.arm in self.among_many else verdict

    def spreads(self) -> Spreads | None:
        """Between the orders that have a result, over the seeds that all of those have."""
        orders = [own for arm in self.orders if (own := final_accuracy(self.by_arm[arm]))]
        seeds = [s for s in sorted(self.design.seeds) if all(s in own for own in orders)]
        if len(orders) < 2 or len(seeds) < 2:
            return None
        found = spreads([[own[seed] for seed in seeds] for own in orders])
        return from_attributes(Spreads, found, seeds=len(seeds), orders=len(orders))

    def headline(self, verdicts: Sequence[FinalVerdict]) -> str | None:
        many = len(self.orders) > 1 and any(arm.isdigit() for arm in self.orders)
        return headline(verdicts, self.spreads(), many)

    def _pairs(self, control: str) -> list[Pair]:
        runs = self.by_arm
        return [pair_of(arm, runs[arm], control, runs[control]) for arm in self.families[control]]

    def _described(self, verdict: Verdict) -> FinalVerdict:
        arm, control = map(self.design.arm, (verdict.arm, verdict.against))
        reply = final_verdict(verdict, self.by_arm[arm.name], self.by_arm[control.name])
        mine, theirs = (self.cell.under(each).settings() for each in (arm, control))
        if changes := [f"{k} ({v} against {theirs[k]})" for k, v in mine.items() if v != theirs[k]]:
            reply["notes"].insert(0, f"Settings that differ: {'; '.join(changes)}.")
        if effect := effect_of(arm, control, self.cell):
            title = EFFECT_NAMES[effect] + f" of {arm.name}" * (arm.name in self.among_many)
            return reply | {"effect": effect, "title": title}
        return reply


def final_accuracy(runs: BySeed) -> dict[int, float]:
    return {s: run.job.result["accuracy"] for s, run in runs.items() if run.job.state == FINISHED}


def pair_of(arm: str, mine: BySeed, against: str, theirs: BySeed) -> Pair:
    seeds = sorted({*mine, *theirs})
    return Pair(arm, final_accuracy(mine), against, final_accuracy(theirs), seeds)


def final_verdict(verdict: Verdict, mine: BySeed, theirs: BySeed) -> FinalVerdict:
    return {
        **from_attributes(BaseVerdict, verdict),
        "effect": None,
        "title": f"{verdict.arm} against {verdict.against}",
        "provisional": any(run.job.state in ACTIVE for run in (*mine.values(), *theirs.values())),
        "notes": list(_notes(verdict.arm, mine, verdict.against, theirs)),
    }


def _notes(arm: str, mine: BySeed, against: str, theirs: BySeed) -> Iterator[str]:
    """What else differs between the paired runs."""
    finished = final_accuracy(mine), final_accuracy(theirs)
    both = sorted(finished[0].keys() & finished[1].keys())
    if both and finished[0].keys() != finished[1].keys():
        ours, others = (fmean(accuracy[seed] for seed in both) for accuracy in finished)
        yield (
            f"On the seeds that both have finished, {arm} has {ours:.2%} and "
            f"{against} {others:.2%}. An arm's own mean counts all its seeds."
        )
    own, other = ([runs[s].job.result["updates"] for s in both] for runs in (mine, theirs))
    if own != other:
        a, b = (round(sum(counts) / len(counts)) for counts in (own, other))
        mean = " on average" * (len({*own}) > 1 or len({*other}) > 1)
        yield f"Unequal budgets: {arm} had {a:,} updates{mean}, {against} {b:,}."
    sides = ((arm, mine), (against, theirs))
    if logged := [name for name, own in sides if any("logged" in r.job.spec for r in own.values())]:
        yield (
            f"Trained elsewhere: {' and '.join(logged)}. Stepwell cannot tell what else differs, "
            "such as the model."
        )
        return
    mixed: dict[str, list[int]] = defaultdict(list)
    for seed in both:
        for name, value in mine[seed].environment.items():
            if name != "stepwell" and theirs[seed].environment.get(name) != value:
                mixed[name.replace("_", " ")].append(seed)
    if mixed:
        seeds = ", ".join(map(str, sorted({seed for own in mixed.values() for seed in own})))
        yield f"Paired runs differ in {', '.join(mixed)} (seeds: {seeds})."


def added_seeds_notes(study: Study) -> list[str]:
    note = f"Study {study.id} gained seeds after its launch, which makes a false verdict likelier."
    return [note] * bool(study.seeds_added)
