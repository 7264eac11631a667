"""The verdicts of the Compare page. A pair that a study has judged keeps that study's answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Json, Study
from stepwell.backend.runs.run_groups import Side
from stepwell.backend.studies.confirmations import confirmations, with_confirmation
from stepwell.backend.studies.headlines import DIFFERENT
from stepwell.backend.studies.queries import design_of, places_in_cell
from stepwell.backend.studies.verdicts import (
    Comparisons,
    added_seeds_notes,
    paired_runs,
    verdict_record,
)
from stepwell.curriculum.verdicts import Pair, Verdict, identical, judge_family, unconfirmed

MIRRORED = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Source:
    """The cell of a study that a side comes from."""

    study: Study
    comparisons: Comparisons
    verdicts: list[Json]

    @classmethod
    def open(cls, session: Session, study_id: int, number: int) -> "Source":
        study = get(session, Study, study_id)
        design, places = design_of(study), places_in_cell(session, study_id, number)
        comparisons = Comparisons(design, list(design.cells())[number], places)
        tried = confirmations(session, [study_id])[study_id, number]
        return cls(
            study, comparisons, [with_confirmation(v, tried) for v in comparisons.verdicts()]
        )

    def arm_of(self, side: Side) -> str | None:
        """By its runs, since a clone may have them under another name."""
        return next((arm for arm, runs in self.comparisons.runs.items() if runs == side.runs), None)

    def verdict_of(self, one: Side, other: Side) -> Json | None:
        arms = {self.arm_of(one), self.arm_of(other)}
        return next((v for v in self.verdicts if {v["arm"], v["against"]} == arms), None)


def pair_verdicts(session: Session, sides: Sequence[Side], names: Sequence[str]) -> list[Json]:
    """Each side but the first against the first."""
    control, others = sides[0], sides[1:]
    cells = {(s.study_id, s.cell) for s in sides if s.study_id and s.cell is not None}
    sources = {cell: Source.open(session, *cell) for cell in cells}
    pairs = {
        side.item: paired_runs(name, side.runs, names[0], control.runs)
        for side, name in zip(others, names[1:], strict=True)
        if not side.shares_runs(control)
    }
    judged = dict(zip(pairs, judge_family(list(pairs.values())), strict=True))
    found = []
    for side, name in zip(others, names[1:], strict=True):
        if side.item not in pairs:
            record = verdict_record(_overlapping(side, name, control, names[0]), {}, {})
        else:
            places = [(each.study_id, each.cell) for each in (side, control)]
            own = [source for cell, source in sorted(sources.items()) if cell in places]
            record = _in_view_of(own, side, control, pairs[side.item], judged[side.item])
        found.append(record | {"sides": [side.item, control.item]})
    return found


def _overlapping(side: Side, name: str, control: Side, against: str) -> Verdict:
    if side.runs == control.runs:
        return identical(name, against, len(side.runs))
    shared = [seed for seed, run in side.runs.items() if control.runs.get(seed) is run]
    seeds = f"seed{'s' * (len(shared) > 1)} {', '.join(map(str, shared))}"
    text = (
        f"No verdict: {name} and {against} hold the same run for {seeds}, so they are one arm. "
        "Their means differ only by the seeds that one has and the other lacks."
    )
    return Verdict(name, against, "no-verdict", text, 0)


def _in_view_of(
    sources: Sequence[Source], side: Side, control: Side, pair: Pair, verdict: Verdict
) -> Json:
    """`verdict` is corrected for this page's pairs only, and stands if no study has the pair."""
    known = [(source, own) for source in sources if (own := source.verdict_of(side, control))]
    if known:
        source, own = known[0]
        verdict = source.comparisons.judged_as(own["arm"], own["against"], pair)
    picked = any(source.arm_of(side) in source.comparisons.among_many for source in sources)
    verdict = unconfirmed(verdict) if picked else verdict
    notes = [note for source, own in known for note in _beside(source, own, side, verdict)]
    if not known and verdict.outcome in DIFFERENT:
        notes += [
            f"Study {source.study.id} does not compare these two. This verdict is corrected for "
            f"the pairs on this page, and not for a choice among its {len(arms)} arms."
            for source in sources
            if len(arms := source.comparisons.runs) > 2 and source.arm_of(side)
        ]
    notes += [note for source in sources for note in added_seeds_notes(source.study)]
    record = verdict_record(verdict, side.runs, control.runs)
    fresh = [own["confirmation"] for _, own in known if "confirmation" in own]
    notes = [*(each["text"] for each in fresh), *notes, *record["notes"]]
    return record | {"notes": notes} | ({"confirmation": fresh[0]} if fresh else {})


def _beside(source: Source, own: Json, side: Side, verdict: Verdict) -> Iterator[str]:
    """What a study says of the pair, if that is not this page's verdict."""
    outcome = own["outcome"]
    if own["arm"] != source.arm_of(side):
        outcome = MIRRORED.get(outcome, outcome)
    if outcome != verdict.outcome:
        yield (
            f"Study {source.study.id} weighs this pair among its own arms, and says: {own['text']}"
        )
