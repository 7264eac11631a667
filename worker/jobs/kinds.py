"""The function that does each kind of job."""

from collections.abc import Callable

from stepwell.worker.jobs import add_dataset, embed, probe, score, train
from stepwell.worker.jobs.assignment import Assignment

HANDLERS: dict[str, Callable[[Assignment], None]] = {
    "import": add_dataset.add,
    "embedding": embed.embed,
    "probe": probe.probe,
    "regions": embed.embed,
    "run": train.train,
    "scoring": score.score,
}
