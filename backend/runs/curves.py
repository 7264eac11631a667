"""The curves of one cell of a study: for each arm and epoch, the mean and range over seeds."""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.cache import memoized
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, Json, Run, Study
from stepwell.backend.runs.epochs import Levels, epoch_records
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.studies.queries import places_in_cell

METRICS = ("accuracy", "test_loss", "train_loss", "train_accuracy")
DEFAULT_ARMS = 8


def curves_view(
    session: Session, files: Files, study_id: int, cell: int, wanted: Sequence[str]
) -> Json:
    """With no arms `wanted`, the study's first few."""
    every = get(session, Study, study_id).document["arms"]
    arms = [arm for arm in every if arm in wanted] or every[:DEFAULT_ARMS]
    places = places_in_cell(session, study_id, cell, arms)
    levels = Levels(files, places[0].scoring, places[0].data)
    return {
        "cell": cell,
        "arms": [
            {"arm": arm, "level_names": levels.names}
            | curves_of(session, levels, [place.run for place in places if place.arm == arm])[0]
            for arm in arms
        ],
    }


def _as_far_as_they_are(_: Session, levels: Levels, runs: Sequence[Run]) -> Hashable:
    return levels.key, *((run.id, run.job.state, run.job.attempt, run.job.done) for run in runs)


@memoized(256, _as_far_as_they_are)
def curves_of(session: Session, levels: Levels, runs: Sequence[Run]) -> tuple[Json, Json]:
    """Over all their epochs, and over the last of each finished run."""
    rows = epochs_of(session, [run.id for run in runs])
    epochs = [epoch_records(rows[run.id], levels) for run in runs]
    ends = [own[-1:] for run, own in zip(runs, epochs, strict=True) if run.job.state == FINISHED]
    return mean_curves(epochs), mean_curves(ends)


def mean_curves(runs: Sequence[Sequence[Json]]) -> Json:
    """An epoch's figures are over the seeds that have reached it."""
    epochs = [[record for record in seeds if record] for seeds in zip_longest(*runs)]
    count = len(epochs[0][0]["levels"] or []) if epochs else 0
    return {
        **{key: [seeds[0][key] for seeds in epochs] for key in ("epoch", "lr")},
        **{key: [mean_count(seeds, key) for seeds in epochs] for key in ("updates", "samples")},
        "seeds": [len(seeds) for seeds in epochs],
        **{key: _band([[seed[key] for seed in seeds] for seeds in epochs]) for key in METRICS},
        "levels": [
            _band([[seed["levels"][level] for seed in seeds] for seeds in epochs])
            for level in range(count)
        ],
    }


def mean_count(seeds: Sequence[Json], key: str) -> int:
    """Where losses or chance choose the tasks, samples and updates differ from seed to seed."""
    return round(fmean([seed[key] for seed in seeds]))


def _band(values: Sequence[Sequence[Any]]) -> Json | None:
    """None for a figure that a run from elsewhere has left out."""
    if any(None in seeds for seeds in values):
        return None
    ways: dict[str, Callable[[Sequence[float]], float]] = {"mean": fmean, "low": min, "high": max}
    return {name: [way(seeds) for seeds in values] for name, way in ways.items()}
