"""The demo's dataset and study. Nothing in it is computed beforehand."""

from stepwell.arrays.importing import ImportOptions
from stepwell.backend.datasets.queries import find_dataset
from stepwell.backend.services import Services
from stepwell.backend.studies import actions as study_actions
from stepwell.backend.studies.queries import study_named
from stepwell.cli.datasets import import_here
from stepwell.study.presets import presets
from stepwell.study.reading import read_design

DATASET = "fashion-mnist-sample"
NAME = "Demo: ordering or pacing?"


def launch_demo(services: Services) -> str:
    """Add what an earlier start has not, and return the address of the study's page."""
    with services.database.read() as session:
        dataset, study = find_dataset(session, DATASET), study_named(session, NAME)
    if study:
        return f"/studies/{study.id}"
    if dataset is None:
        import_here(services, DATASET, DATASET, ImportOptions())
    document = presets()["ordering-or-pacing"].document | {"name": NAME, "dataset": DATASET}
    return f"/studies/{study_actions.launch(services, read_design(document))}"
