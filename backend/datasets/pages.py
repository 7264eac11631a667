"""The Datasets page, a dataset's Overview and Duplicates, and its questions."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse

from stepwell.backend.datasets import routes
from stepwell.backend.datasets.schemas import DatasetOverview
from stepwell.backend.responses import add_page, page

router = APIRouter()

add_page(router, "/datasets", "datasets/datasets", routes.datasets)
add_page(router, "/datasets/{dataset_id}/duplicates", "datasets/duplicates", routes.duplicates)
add_page(router, "/datasets/{dataset_id}/questions", "datasets/questions", routes.list_questions)
add_page(
    router, "/datasets/{dataset_id}/questions/{part}/{index}", "datasets/question", routes.question
)


@router.get("/datasets/{dataset_id}")
def overview(
    request: Request, view: Annotated[DatasetOverview, Depends(routes.dataset)]
) -> HTMLResponse:
    return page(request, "datasets/question_types" if view["types"] else "datasets/dataset", view)
