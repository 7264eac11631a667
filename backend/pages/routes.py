"""Every page but the form."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.api import (
    comparisons,
    datasets,
    people,
    review,
    samples,
    shares,
    studies,
    takeaways,
    tasks,
)
from stepwell.backend.api.context import Find, Offset, Reading
from stepwell.backend.pages.rendering import page
from stepwell.backend.permissions import allows, permission_for
from stepwell.backend.store.datasets import all_datasets
from stepwell.backend.store.tables import Json
from stepwell.backend.views.compare import choices_view
from stepwell.backend.views.orders import cell_of, orders_view
from stepwell.backend.views.study import arms_page

router = APIRouter()
MOST_CHOICES = 30
"""Of each study, on the Compare page."""
Study = Annotated[Json, Depends(studies.study)]

TWINS: dict[str, tuple[str, Callable[..., Json]]] = {
    "/datasets": ("datasets", datasets.datasets),
    "/datasets/{dataset_id}/difficulty": ("difficulty", samples.difficulty),
    "/datasets/{dataset_id}/browse": ("browse", samples.easiest_and_hardest),
    "/datasets/{dataset_id}/grid": ("grid", samples.grid),
    "/datasets/{dataset_id}/samples/{part}/{index}": ("sample", samples.sample),
    "/datasets/{dataset_id}/scores": ("scores", samples.agreement),
    "/datasets/{dataset_id}/duplicates": ("duplicates", samples.duplicates),
    "/datasets/{dataset_id}/review": ("review", review.review),
    "/datasets/{dataset_id}/changes": ("changes", review.changes),
    "/datasets/{dataset_id}/questions": ("questions", tasks.questions),
    "/datasets/{dataset_id}/questions/{part}/{index}": ("question", tasks.question),
    "/runs/{run_id}/samples": ("predictions", tasks.predictions),
    "/differences": ("differences", comparisons.differences),
    "/runs/{run_id}": ("run", studies.run),
    "/account": ("account", people.account),
    "/people": ("people", people.people),
    "/shares": ("shares", shares.shares),
    "/workers": ("workers", studies.workers),
}
"""The pages that draw exactly what the same address under /api/ returns."""


def _twin(template: str, api: Callable[..., Json]) -> Callable[..., HTMLResponse]:
    def route(request: Request, view: Annotated[Json, Depends(api)]) -> HTMLResponse:
        return page(request, template, view)

    return allows(permission_for(api, "GET").role)(route)


for path, twin in TWINS.items():
    router.get(path)(_twin(*twin))


@router.get("/")
def home(
    request: Request, session: Reading, view: Annotated[Json, Depends(studies.studies)]
) -> HTMLResponse:
    return page(request, "home", view, has_datasets=bool(view["studies"] or all_datasets(session)))


@router.get("/datasets/{dataset_id}")
def dataset(request: Request, view: Annotated[Json, Depends(datasets.dataset)]) -> HTMLResponse:
    return page(request, "question_types" if view["types"] else "dataset", view)


@router.get("/studies/{study_id}/tasks")
def study_tasks(
    request: Request, view: Study, found: Annotated[Json, Depends(tasks.tasks)]
) -> HTMLResponse:
    return page(request, "tasks", view, cell=cell_of(view, found["cell"]), found=found)


@router.get("/studies/{study_id}")
def study(
    request: Request,
    view: Study,
    curves: Annotated[Json, Depends(studies.curves)],
    number: Annotated[int, Query(alias="page", ge=0)] = 0,
    find: Find = "",
) -> HTMLResponse:
    cell = cell_of(view, curves["cell"])
    listed = arms_page(cell, number, find)
    return page(request, "study", view, cell=cell, curves=curves["arms"], listed=listed)


@router.get("/studies/{study_id}/orders")
def bin_orders(request: Request, view: Study, cell: Offset = 0) -> HTMLResponse:
    ranking = orders_view(view, cell)
    return page(request, "orders", view, cell=cell_of(view, cell), ranking=ranking)


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    request: Request, view: Study, found: Annotated[Json, Depends(studies.efficiency)]
) -> HTMLResponse:
    return page(request, "efficiency", view, cell=cell_of(view, found["cell"]), efficiency=found)


@router.get("/studies/{study_id}/export")
def export(
    request: Request, view: Study, record: Annotated[Json, Depends(takeaways.record)]
) -> HTMLResponse:
    return page(request, "export", view, cell=cell_of(view, 0), record=record)


@router.get("/compare")
def compare(
    request: Request, session: Reading, view: comparisons.Compared, find: Find = ""
) -> HTMLResponse:
    choices = choices_view(session, {arm["study"] for arm in view["arms"]}, find, MOST_CHOICES)
    return page(request, "compare", view, choices=choices)
