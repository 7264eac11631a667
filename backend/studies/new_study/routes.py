"""The New study page."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session
from starlette.datastructures import FormData, ImmutableMultiDict

from stepwell.arrays.files import MissingFileError
from stepwell.backend.datasets.queries import all_datasets, dataset_of_snapshot, find_dataset
from stepwell.backend.datasets.views import dataset_summary
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, Dataset, Scoring, Study
from stepwell.backend.dependencies import AppState, AppStateDep, SessionDep
from stepwell.backend.responses import page, text_download
from stepwell.backend.scoring.queries import scorings_of
from stepwell.backend.studies import actions, queries
from stepwell.backend.studies.new_study import controls
from stepwell.backend.studies.new_study.form import (
    FIELDS,
    OWN,
    Values,
    document_of,
    option_fields,
    own_rows,
    values_of,
)
from stepwell.backend.studies.new_study.preview import preview_view
from stepwell.errors import FieldError, InputError
from stepwell.frontend.links import study_page, url
from stepwell.study.about import QUESTIONS, SAMPLES
from stepwell.study.describing import describe_teacher, teacher_of
from stepwell.study.labels import field_label
from stepwell.study.presets import SCALES, presets
from stepwell.study.reading import parse_study_file, read_design
from stepwell.study.subjects import arms_for, catalogue_for
from stepwell.study.writing import study_file

router = APIRouter()
LARGEST_FILE = 1 << 20
Scale = Literal["laptop", "paper"]
TEACHER = ("teacher.",)
SCORING = (*TEACHER, "data.", "curriculum.bins", "curriculum.balance")


@router.get("/studies/new")
def new_study(
    request: Request,
    app_state: AppStateDep,
    session: SessionDep,
    preset: str | None = None,
    scale: Scale = "laptop",
    clone: int | None = None,
    scoring: int | None = None,
    use_preset: str | None = None,
    use_scale: Scale | None = None,
) -> Response:
    """A preset or a cloned study fills the form, then a scoring, then the address's own fields.

    An address that holds a whole form may ask for one change to it: `use_preset`, `use_scale`, or
    the teacher of a `scoring`.
    """
    query = request.query_params
    named = find_dataset(session, query.get("dataset", ""))
    job = None if scoring is None else get(session, Scoring, scoring).job
    if "subject" in query:
        values = _filled(query)
    elif clone is not None:
        values = _filled(query, values_of(queries.design_of(get(session, Study, clone)).document()))
    elif preset is not None:
        values = _filled(query, controls.preset_values(preset, scale))
    else:
        dataset = named or (job and dataset_of_snapshot(session, job.snapshot))
        dataset = dataset or next(iter(_by_fit(session, "images")), None)
        first = controls.first_values(dataset, scale)
        values = _filled(query, first | {"dataset": [dataset.name if dataset else ""]})
    if job and values["subject"] == [SAMPLES]:
        if _is_whole(query):
            values = controls.with_scoring(values, job, TEACHER)
        else:
            values = _filled(query, controls.with_scoring(values, job, SCORING))
    asked = values
    if use_preset:
        asked = values = controls.with_preset(values, use_preset)
    elif use_scale:
        asked = values = controls.with_scale(values, use_scale)
    elif named and _is_whole(query):
        values = controls.with_dataset(values, named)
    return _form(request, app_state, session, values, reopened=values != asked)


@router.get("/studies/new.toml")
def form_as_file(request: Request) -> Response:
    mistakes: dict[str, str] = {}
    design = read_design(document_of(_filled(request.query_params), mistakes))
    if mistakes:
        raise FieldError(mistakes)
    return text_download(study_file(design, design.recorded), design.name, "toml")


@router.post("/api/studies/form")
async def file_as_form(request: Request, filename: str) -> dict[str, str]:
    """The address of the form that shows the study file in the request's body."""
    if int(request.headers.get("content-length", LARGEST_FILE + 1)) > LARGEST_FILE:
        raise InputError(f"{filename} is too large to be a study file.")
    design = read_design(parse_study_file(await request.body(), PurePath(filename)))
    values = values_of(design.document() | {"recorded": design.recorded})
    return {"address": str(url("/studies/new", **values))}


async def _posted(request: Request) -> FormData:
    return await request.form()


@router.post("/studies/new")
def launch_study(
    request: Request,
    app_state: AppStateDep,
    session: SessionDep,
    form: Annotated[FormData, Depends(_posted)],
) -> Response:
    return _form(request, app_state, session, _filled(form), launch=True)


def _is_whole(given: ImmutableMultiDict[str, Any]) -> bool:
    """A whole form always has `seeds`, and in it a box that is not ticked is simply absent."""
    return "seeds" in given


def _filled(given: ImmutableMultiDict[str, Any], under: Values | None = None) -> Values:
    """The given fields over others, or over the defaults, with the last preset and scale used."""
    under = under or values_of({}, given.get("subject"))
    unticked: Values = {name: [] for name in ("arms", "needs_gpu", *OWN) if _is_whole(given)}
    typed = {
        name: list(map(str, given.getlist(name)))
        for name in given
        if ".".join(name.split(".")[:2]) in FIELDS
    }
    fitting = [name for name, each in presets().items() if [each.subject] == under["subject"]]
    last = {
        name: [given[name]] if given.get(name) in known else []
        for name, known in (("preset", fitting), ("scale", [*SCALES]))
    }
    return last | under | unticked | typed | {"subject": under["subject"]}


def _by_fit(session: Session, kind: str) -> list[Dataset]:
    """All datasets, those of that kind first, and the newest first among them."""
    return sorted(all_datasets(session), key=lambda each: each.snapshot.value.kind != kind)


def _teachers(session: Session, dataset: Dataset) -> dict[str, int]:
    """By its description, a finished scoring of each teacher and score."""
    return {
        f"{describe_teacher(teacher_of(spec['teacher']))}; {spec['score']}": each.id
        for each in scorings_of(session, dataset.snapshot_id)
        if each.job.state == FINISHED and (spec := each.job.spec)
    }


def _form(
    request: Request,
    app_state: AppState,
    session: Session,
    values: Values,
    launch: bool = False,
    reopened: bool = False,
) -> Response:
    kind = "questions" if values["subject"] == [QUESTIONS] else "images"
    fitting = (dataset.name for dataset in _by_fit(session, kind))
    values["dataset"] = [values["dataset"][0] or next(fitting, "")]
    mistakes: dict[str, str] = {}
    document, preview = document_of(values, mistakes), None
    try:
        design, current_user = read_design(document), request.state.person
        actions.check_folders(design, app_state.services.config.roots(current_user.id is None))
        if not mistakes and launch:
            study_id = actions.launch(app_state.services, design, author=current_user)
            return RedirectResponse(study_page(study_id, design.view), 303)
        if not mistakes:
            preview = preview_view(session, app_state.services, design)
    except FieldError as error:
        mistakes = error.fields | mistakes
    except MissingFileError as error:
        mistakes["dataset"] = str(error)
    chosen = find_dataset(session, values["dataset"][0])
    held = chosen.snapshot.value.kind if chosen else kind
    view = {
        "form": values,
        "presets": controls.presets_for(held),
        "scale": controls.scale_of(values),
        "catalogue": catalogue_for(values["subject"][0]),
        "arms": {} if held == "texts" and not values["arms"] else arms_for(values["subject"][0]),
        "own_arms": own_rows(values),
        "options": option_fields(values),
        "errors": mistakes,
        "labels": {field: field_label(field) for field in mistakes},
        "refused": launch,
        "reopened": reopened,
        "preview": preview,
        "datasets": [dataset_summary(dataset) for dataset in all_datasets(session)],
        "other_kind": held if held != kind and mistakes.keys() & {"dataset", "arms"} else None,
        "reviewed": bool(chosen and chosen.before_id),
        "teachers": _teachers(session, chosen) if chosen else {},
    }
    return page(request, "studies/new_study", view, 422 if launch else 200)
