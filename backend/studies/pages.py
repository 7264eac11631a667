"""The Studies page, and a study's tabs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.datasets.queries import all_datasets
from stepwell.backend.db.tables import Json
from stepwell.backend.dependencies import Find, Offset, SessionDep
from stepwell.backend.responses import add_page, page
from stepwell.backend.studies import routes
from stepwell.backend.studies.bin_orders import cell_of, orders_view
from stepwell.backend.studies.views import arms_page

router = APIRouter()
Study = Annotated[Json, Depends(routes.study)]

add_page(router, "/runs/{run_id}/samples", "studies/task_samples", routes.predictions)


@router.get("/")
def studies(
    request: Request, session: SessionDep, view: Annotated[Json, Depends(routes.studies)]
) -> HTMLResponse:
    has_datasets = bool(view["studies"] or all_datasets(session))
    return page(request, "studies/studies", view, has_datasets=has_datasets)


@router.get("/studies/{study_id}")
def results(
    request: Request,
    view: Study,
    curves: Annotated[Json, Depends(routes.curves)],
    number: Annotated[int, Query(alias="page", ge=0)] = 0,
    find: Find = "",
) -> HTMLResponse:
    cell = cell_of(view, curves["cell"])
    listed = arms_page(cell, number, find)
    return page(request, "studies/study", view, cell=cell, curves=curves["arms"], listed=listed)


@router.get("/studies/{study_id}/tasks")
def tasks(
    request: Request, view: Study, found: Annotated[Json, Depends(routes.tasks)]
) -> HTMLResponse:
    return page(request, "studies/tasks", view, cell=cell_of(view, found["cell"]), found=found)


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    request: Request, view: Study, found: Annotated[Json, Depends(routes.efficiency)]
) -> HTMLResponse:
    cell = cell_of(view, found["cell"])
    return page(request, "studies/efficiency", view, cell=cell, efficiency=found)


@router.get("/studies/{study_id}/orders")
def bin_orders(request: Request, view: Study, cell: Offset = 0) -> HTMLResponse:
    ranking = orders_view(view, cell)
    return page(request, "studies/bin_orders", view, cell=cell_of(view, cell), ranking=ranking)
