"""The Studies page, and a study's tabs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.datasets.queries import all_datasets
from stepwell.backend.dependencies import Find, Offset, SessionDep
from stepwell.backend.responses import add_page, page
from stepwell.backend.runs.schemas import StudyCurves
from stepwell.backend.studies import routes
from stepwell.backend.studies.bin_orders import orders_view
from stepwell.backend.studies.schemas import Efficiency, StudyDetail, StudyList, StudyTasks
from stepwell.backend.studies.views import cell_of

router = APIRouter()
StudyDep = Annotated[StudyDetail, Depends(routes.study)]
ARMS_A_PAGE = 24

add_page(router, "/runs/{run_id}/samples", "studies/task_samples", routes.task_samples)


@router.get("/")
def studies(
    request: Request, session: SessionDep, view: Annotated[StudyList, Depends(routes.studies)]
) -> HTMLResponse:
    has_datasets = bool(view["studies"] or all_datasets(session))
    return page(request, "studies/studies", view, has_datasets=has_datasets)


@router.get("/studies/{study_id}")
def results(
    request: Request,
    view: StudyDep,
    curves: Annotated[StudyCurves, Depends(routes.curves)],
    number: Annotated[int, Query(alias="page", ge=0)] = 0,
    find: Find = "",
) -> HTMLResponse:
    cell = cell_of(view, curves["cell"])
    arms = [arm["arm"] for arm in cell["arms"] if find.strip().casefold() in arm["arm"]]
    number = min(number, max(0, len(arms) - 1) // ARMS_A_PAGE)
    rest = arms[number * ARMS_A_PAGE :]
    listed = {"page": number, "more": len(rest) > ARMS_A_PAGE, "shown": rest[:ARMS_A_PAGE]}
    return page(request, "studies/study", view, cell=cell, curves=curves["arms"], listed=listed)


@router.get("/studies/{study_id}/tasks")
def tasks(
    request: Request, view: StudyDep, found: Annotated[StudyTasks, Depends(routes.tasks)]
) -> HTMLResponse:
    return page(request, "studies/tasks", view, cell=cell_of(view, found["cell"]), found=found)


@router.get("/studies/{study_id}/efficiency")
def efficiency(
    request: Request, view: StudyDep, found: Annotated[Efficiency, Depends(routes.efficiency)]
) -> HTMLResponse:
    cell = cell_of(view, found["cell"])
    return page(request, "studies/efficiency", view, cell=cell, efficiency=found)


@router.get("/studies/{study_id}/orders")
def bin_orders(request: Request, view: StudyDep, cell: Offset = 0) -> HTMLResponse:
    ranking = orders_view(view, cell)
    return page(request, "studies/bin_orders", view, cell=cell_of(view, cell), ranking=ranking)
