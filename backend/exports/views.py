"""A study as a file to take away, for the API and the command line alike."""

from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.comparisons.differences import differences_view
from stepwell.backend.comparisons.views import GLIMPSE
from stepwell.backend.db.tables import Json
from stepwell.backend.exports.record import record_view
from stepwell.backend.runs.curves import curves_view
from stepwell.backend.runs.run_groups import Side
from stepwell.backend.studies.bin_orders import orders_view
from stepwell.backend.studies.efficiency import efficiency_view
from stepwell.backend.studies.tasks import tasks_view
from stepwell.backend.studies.views import study_view
from stepwell.errors import NotFoundError, suggest
from stepwell.frontend.reports import report_file
from stepwell.frontend.tables import STUDY_TABLES, TEXT_FORMATS, written
from stepwell.study.about import SAMPLES

TAKEAWAYS = (
    "report.html",
    "study.toml",
    "methods.txt",
    *(f"{table}.{kind}" for table in STUDY_TABLES for kind in TEXT_FORMATS),
)


def takeaway(session: Session, files: Files, study_id: int, name: str) -> str:
    if name not in TAKEAWAYS:
        raise NotFoundError(f"A study has no “{name}”. {suggest(name, TAKEAWAYS)}")
    what, _, kind = name.partition(".")
    if what in ("study", "methods"):
        text: str = record_view(session, study_id)["study_file" if what == "study" else what]
        return text.rstrip() + "\n"
    if what in STUDY_TABLES:
        return written(STUDY_TABLES[what](study_view(session, files, study_id)), kind)
    return report_file("study", report_context(session, files, study_id))


def report_context(session: Session, files: Files, study_id: int, images: bool = False) -> Json:
    """With `images`, some on which the two sides of the first verdict differ."""
    study, differing = study_view(session, files, study_id), None
    if images and (verdict := next((v for v in study["verdicts"] if v["seeds"]), None)):
        a, b = (Side.open(session, item) for item in verdict["sides"])
        differing = differences_view(session, files, a, b, size=GLIMPSE)
    details = [
        {
            "curves": curves_view(session, files, study_id, number, [])["arms"],
            "efficiency": efficiency_view(session, study_id, number, None),
            "tasks": None
            if study["subject"] == SAMPLES
            else tasks_view(session, files, study_id, number, None, None, None),
            "ranking": orders_view(study, number),
        }
        for number in range(len(study["cells"]))
    ]
    own = {"details": details, "record": record_view(session, study_id), "images": differing}
    return {"title": study["name"], "view": study} | own
