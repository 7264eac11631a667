"""What fresh seeds made of a chosen order, told wherever its first study's answer is."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy.orm import Session

from stepwell.backend.db.broken_rows import intact
from stepwell.backend.db.tables import ACTIVE, Json, Study
from stepwell.backend.queue.progress import state_of
from stepwell.backend.studies.queries import confirming_studies, design_of, places_in_cell
from stepwell.backend.studies.verdicts import Comparisons, added_seeds_notes

OUTCOME_WORDS = {
    "better": "was confirmed as better than {} on fresh seeds",
    "worse": "was not confirmed: on fresh seeds it was worse than {}",
    "no-difference": "was not confirmed: fresh seeds found no difference from {}",
    "no-verdict": "was not confirmed: fresh seeds gave no verdict against {}",
}


def confirmations(session: Session, study_ids: Sequence[int]) -> dict[tuple[int, int], list[Json]]:
    """By study and cell, the oldest first, whatever came of them."""
    found: dict[tuple[int, int], list[Json]] = defaultdict(list)

    def placed(study: Study) -> tuple[tuple[int, int], Json]:
        return (study.confirms_id or 0, study.confirms_cell or 0), _record(session, study)

    for cell, record in intact(confirming_studies(session, study_ids), placed):
        found[cell].append(record)
    return found


def _record(session: Session, study: Study) -> Json:
    design, places = design_of(study), places_in_cell(session, study.id, 0)
    control, order = design.arms[:2]
    verdicts = Comparisons(design, next(design.cells()), places).verdicts()
    verdict = next(v for v in verdicts if (v["arm"], v["against"]) == (order, control))
    states = (place.run.job.state for place in places if place.arm in (control, order))
    state = state_of(states, study.cancelled)
    if state in ACTIVE:
        outcome, told = "is being tried on fresh seeds", []
    else:
        outcome = OUTCOME_WORDS[verdict["outcome"]].format(control)
        told = [verdict["text"], *added_seeds_notes(study)]
    summary = f"The chosen order, {order}, {outcome}."
    text = " ".join([f"{summary[:-1]} (study {study.id}).", *told])
    return {"id": study.id, "state": state, "verdict": verdict, "summary": summary, "text": text}


def with_confirmations(headline: str | None, tried: Sequence[Json]) -> str | None:
    return " ".join(filter(None, [headline, *(each["summary"] for each in tried)])) or None


def with_confirmation(verdict: Json, tried: Sequence[Json]) -> Json:
    """The verdict of a pair that fresh seeds have judged too says what they found."""
    for each in tried:
        fresh = each["verdict"]
        if {fresh["arm"], fresh["against"]} == {verdict["arm"], verdict["against"]}:
            return verdict | {"notes": [each["text"], *verdict["notes"]], "confirmation": each}
    return verdict
