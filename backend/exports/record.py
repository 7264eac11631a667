"""What a reader needs to repeat a study: its file, with the data's hash and the versions."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlalchemy.orm import Session

from stepwell import __version__
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, UNLOGGED, Json, Study, StudyRun
from stepwell.backend.studies.actions import design_of
from stepwell.backend.studies.confirmations import confirmations
from stepwell.backend.studies.queries import places_of
from stepwell.study.arms import LOGGED
from stepwell.study.jobs import RECIPE_VERSION
from stepwell.study.methods_paragraph import NOT_RECORDED, History, methods_paragraph
from stepwell.study.writing import study_file


def record_view(session: Session, study_id: int) -> Json:
    study = get(session, Study, study_id)
    design, snapshot = design_of(study), study.dataset.snapshot.value
    places = places_of(session, [study_id])
    recorded: Json = {"data": snapshot.key, "stepwell": __version__, "recipe": RECIPE_VERSION}
    recorded |= _merged(place.run.environment for place in places)
    if logged := [arm for arm in design.arms if design.arm(arm).like == LOGGED]:
        recorded["logged"] = {arm: _logged_settings(places, arm) for arm in logged}
    states = Counter({place.run_id: place.run.job.state for place in places}.values())
    scorings = [place.scoring.job for place in places if place.scoring]
    history = History(
        scores=list(dict.fromkeys(job.spec["score"] for job in scorings)),
        has_levels=any("test" in job.result.get("columns", {}) for job in scorings),
        unfinished=states.total() - states[FINISHED] - states[UNLOGGED],
        unlogged=states[UNLOGGED],
        looks=study.seeds_added,
        confirmations=[
            each["text"] for own in confirmations(session, [study_id]).values() for each in own
        ],
    )
    return {
        "recorded": recorded,
        "study_file": study_file(design, recorded),
        "methods": methods_paragraph(design, snapshot, recorded, history),
    }


def _logged_settings(places: Sequence[StudyRun], arm: str) -> Json | str:
    """A setting that only some of the arm's runs gave is not recorded for the rest."""
    jobs = (place.run.job for place in places if place.arm == arm)
    given = [job.result["settings"] for job in jobs if job.state == FINISHED]
    missing = {name: NOT_RECORDED for own in given for name in own}
    return _merged(missing | own for own in given) or NOT_RECORDED


def _merged(records: Iterable[Json]) -> Json:
    """Each name's value, or a list where the records differ."""
    seen: dict[str, list[object]] = {}
    for record in records:
        for name, value in record.items():
            if value is not None and value not in seen.setdefault(name, []):
                seen[name].append(value)
    return {name: own[0] if len(own) == 1 else own for name, own in seen.items()}
