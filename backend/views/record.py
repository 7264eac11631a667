"""What a reader needs to repeat a study: its file, with the data's hash and the versions."""

from sqlalchemy.orm import Session

from stepwell import __version__
from stepwell.backend.launching import design_of
from stepwell.backend.store.lookup import get
from stepwell.backend.store.studies import places_of
from stepwell.backend.store.tables import FINISHED, Json, Study
from stepwell.study.methods import methods_paragraph
from stepwell.study.work import RECIPE_VERSION
from stepwell.study.writing import study_file


def record_view(session: Session, study_id: int) -> Json:
    study = get(session, Study, study_id)
    design, snapshot = design_of(study), study.dataset.snapshot.value
    runs = [place.run for place in places_of(session, [study_id])]
    seen: dict[str, list[object]] = {}
    for run in runs:
        for name, value in run.environment.items():
            if value is not None and value not in seen.setdefault(name, []):
                seen[name].append(value)
    recorded: Json = {"data": snapshot.key, "stepwell": __version__, "recipe": RECIPE_VERSION}
    recorded |= {name: own[0] if len(own) == 1 else own for name, own in seen.items() if own}
    unfinished = len({run.id for run in runs if run.job.state != FINISHED})
    return {
        "recorded": recorded,
        "study_file": study_file(design, recorded),
        "methods": methods_paragraph(design, snapshot, recorded, unfinished, study.seeds_added),
    }
