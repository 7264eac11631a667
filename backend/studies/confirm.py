"""Trying the bin order that validation chose, alone against its control, on fresh seeds."""

from dataclasses import replace

from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import Study
from stepwell.backend.permissions import Person
from stepwell.backend.services import Services
from stepwell.backend.studies import actions
from stepwell.backend.studies.bin_orders import orders_view
from stepwell.backend.studies.views import study_view
from stepwell.errors import InputError
from stepwell.study.about import SAMPLES
from stepwell.study.values import LONGEST_NAME

SEEDS = 5
FIRST_SEED = 1000
"""Far from those that Add seeds would give the first study."""


def confirm(services: Services, study_id: int, number: int, author: Person) -> int:
    """Asking again gives the same study, so that a confirmation cannot be rolled twice."""
    files = services.files
    with services.database.read() as session:
        study = study_view(session, files, study_id)
        design = actions.design_of(get(session, Study, study_id))
    found = orders_view(study, number)
    if found["chosen"] is None:
        raise InputError(
            "An order is chosen once a study with a validation share has ended, and all its "
            "orders have finished the same seeds."
        )
    for tried in study["cells"][number]["confirmations"]:
        if tried["verdict"]["arm"] == found["chosen"]:
            return int(tried["id"])
    unused = sorted({*range(FIRST_SEED, FIRST_SEED + len(design.seeds) + SEEDS)} - {*design.seeds})
    cell = list(design.cells())[number]
    confirming = replace(
        design,
        name=f"Confirming {found['chosen']}: {design.name}"[:LONGEST_NAME],
        seeds=unused[:SEEDS],
        arms=[
            found["control"] or ("pacing" if design.subject == SAMPLES else "baseline"),
            found["chosen"],
        ],
        own_arms={
            n: replace(a, against=None) for n, a in design.own_arms.items() if n == found["chosen"]
        },
        grid=design.grid | {path: [value] for path, value in cell.variant.items()},
        view="results",
    )
    return actions.launch(services, confirming, (study_id, number), author)
