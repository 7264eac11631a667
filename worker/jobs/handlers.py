"""The function that does each kind of job."""

from collections.abc import Callable

from stepwell.worker.jobs import import_dataset, probe, score, train
from stepwell.worker.jobs.context import JobContext

HANDLERS: dict[str, Callable[[JobContext], None]] = {
    "import": import_dataset.add,
    "embedding": probe.embed,
    "probe": probe.probe,
    "regions": probe.embed,
    "run": train.train,
    "scoring": score.score,
}
