"""The Difficulty, Browse, Sample and Compare scores pages."""

from fastapi import APIRouter

from stepwell.backend.responses import add_page
from stepwell.backend.scoring import routes

router = APIRouter()

add_page(router, "/datasets/{dataset_id}/difficulty", "scoring/difficulty", routes.difficulty)
add_page(router, "/datasets/{dataset_id}/browse", "scoring/browse", routes.browse)
add_page(router, "/datasets/{dataset_id}/grid", "scoring/grid", routes.grid)
add_page(router, "/datasets/{dataset_id}/samples/{part}/{index}", "scoring/sample", routes.sample)
add_page(router, "/datasets/{dataset_id}/scores", "scoring/compare_scores", routes.compare_scores)
