"""Every page but the form."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.auth import routes as auth_routes
from stepwell.backend.comparisons import routes as comparison_routes
from stepwell.backend.comparisons.views import choices_view
from stepwell.backend.datasets import routes as dataset_routes
from stepwell.backend.datasets.queries import all_datasets
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import Find, Offset, Reading
from stepwell.backend.exports import routes as export_routes
from stepwell.backend.exports import share_routes
from stepwell.backend.permissions import allows, permission_for
from stepwell.backend.responses import page
from stepwell.backend.review import routes as review_routes
from stepwell.backend.scoring import routes as scoring_routes
from stepwell.backend.studies import routes as study_routes
from stepwell.backend.studies import task_routes
from stepwell.backend.studies.bin_orders import cell_of, orders_view
from stepwell.backend.studies.views import arms_page

router = APIRouter()
MOST_CHOICES = 30
"""Of each study, on the Compare page."""
Study = Annotated[Json, Depends(study_routes.study)]

TWINS: dict[str, tuple[str, Callable[..., Json]]] = {
    "/datasets": ("datasets/datasets", dataset_routes.datasets),
    "/datasets/{dataset_id}/difficulty": ("scoring/difficulty", scoring_routes.difficulty),
    "/datasets/{dataset_id}/browse": ("scoring/browse", scoring_routes.easiest_and_hardest),
    "/datasets/{dataset_id}/grid": ("scoring/grid", scoring_routes.grid),
    "/datasets/{dataset_id}/samples/{part}/{index}": ("scoring/sample", scoring_routes.sample),
    "/datasets/{dataset_id}/scores": ("scoring/compare_scores", scoring_routes.agreement),
    "/datasets/{dataset_id}/duplicates": ("datasets/duplicates", scoring_routes.duplicates),
    "/datasets/{dataset_id}/review": ("review/review", review_routes.review),
    "/datasets/{dataset_id}/changes": ("review/changes", review_routes.changes),
    "/datasets/{dataset_id}/questions": ("datasets/questions", task_routes.questions),
    "/datasets/{dataset_id}/questions/{part}/{index}": ("datasets/question", task_routes.question),
    "/runs/{run_id}/samples": ("studies/task_samples", task_routes.predictions),
    "/differences": ("comparisons/differences", comparison_routes.differences),
    "/runs/{run_id}": ("runs/run", study_routes.run),
    "/account": ("auth/account", auth_routes.account),
    "/people": ("auth/people", auth_routes.people),
    "/shares": ("exports/shares", share_routes.shares),
    "/workers": ("admin/workers", study_routes.workers),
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
    request: Request, session: Reading, view: Annotated[Json, Depends(study_routes.studies)]
) -> HTMLResponse:
    return page(
        request,
        "studies/studies",
        view,
        has_datasets=bool(view["studies"] or all_datasets(session)),
    )


@router.get("/datasets/{dataset_id}")
def dataset(
    request: Request, view: Annotated[Json, Depends(dataset_routes.dataset)]
) -> HTMLResponse:
    return page(request, "datasets/question_types" if view["types"] else "datasets/dataset", view)


@router.get("/studies/{study_id}/tasks")
def study_tasks(
    request: Request, view: Study, found: Annotated[Json, Depends(task_routes.tasks)]
) -> HTMLResponse:
    return page(request, "studies/tasks", view, cell=cell_of(view, found["cell"]), found=found)


@router.get("/studies/{study_id}")
def study(
    request: Request,
    view: Study,
    curves: Annotated[Json, Depends(study_routes.curves)],
    number: Annotated[int, Query(alias="page", ge=0)] = 0,
    find: Find = "",
) -> HTMLResponse:
    cell = cell_of(view, curves["cell"])
    listed = arms_page(cell, number, find)
    return page(request, "studies/study", view, cell=cell, curves=curves["arms"], listed=listed)


@router.get("/studies/{study_id}/orders")
def bin_orders(request: Request, view: Study, cell: Offset = 0) -> HTMLResponse:
    ranking = orders_view(view, cell)
    return page(request, "studies/bin_orders", view, cell=cell_of(view, cell), ranking=ranking)


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    request: Request, view: Study, found: Annotated[Json, Depends(study_routes.efficiency)]
) -> HTMLResponse:
    return page(
        request, "studies/efficiency", view, cell=cell_of(view, found["cell"]), efficiency=found
    )


@router.get("/studies/{study_id}/export")
def export(
    request: Request, view: Study, record: Annotated[Json, Depends(export_routes.record)]
) -> HTMLResponse:
    return page(request, "exports/export", view, cell=cell_of(view, 0), record=record)


@router.get("/compare")
def compare(
    request: Request, session: Reading, view: comparison_routes.Compared, find: Find = ""
) -> HTMLResponse:
    choices = choices_view(session, {arm["study"] for arm in view["arms"]}, find, MOST_CHOICES)
    return page(request, "comparisons/compare", view, choices=choices)
