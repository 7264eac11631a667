"""Taking results away, and study files."""

from typing import Literal

from fastapi import APIRouter, Response

from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import Reading, Running
from stepwell.backend.downloads import text_download
from stepwell.backend.exports.record import record_view
from stepwell.backend.exports.views import TAKEAWAYS, takeaway
from stepwell.study.writing import preset_file

router = APIRouter(tags=["exports"])


@router.get("/studies/{study_id}/export")
def record(session: Reading, study_id: int) -> Json:
    return record_view(session, study_id) | {"files": TAKEAWAYS}


@router.get("/studies/{study_id}/export/{name}")
def export(server: Running, session: Reading, study_id: int, name: str) -> Response:
    """One of the `files` that the route above lists."""
    text, (what, _, kind) = (
        takeaway(session, server.services.files, study_id, name),
        name.partition("."),
    )
    return text_download(text, f"study-{study_id}" + f"-{what}" * (what != "study"), kind)


@router.get("/presets/{name}.toml")
def preset(name: str, dataset: str, scale: Literal["laptop", "paper"] = "laptop") -> Response:
    return text_download(preset_file(name, scale, dataset), name, "toml")
