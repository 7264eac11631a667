"""The curves of one cell of a study: for each arm and epoch, the mean and range over seeds."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.store.lookup import get
from stepwell.backend.store.runs import epochs_of
from stepwell.backend.store.studies import places_in_cell
from stepwell.backend.store.tables import Json, Study
from stepwell.backend.views.epochs import Levels, epoch_records

METRICS = ("accuracy", "test_loss", "train_loss", "train_accuracy")
DEFAULT_ARMS = 8


def curves_view(
    session: Session, files: Files, study_id: int, cell: int, wanted: Sequence[str]
) -> Json:
    """With no arms `wanted`, the study's first few."""
    every = get(session, Study, study_id).document["arms"]
    arms = [arm for arm in every if arm in wanted] or every[:DEFAULT_ARMS]
    places = [place for place in places_in_cell(session, study_id, cell) if place.arm in arms]
    epochs = epochs_of(session, [place.run_id for place in places])
    levels = Levels(files, places[0].scoring, places[0].data)
    return {
        "cell": cell,
        "arms": [
            {"arm": arm, "level_names": levels.names}
            | mean_curves([epoch_records(epochs[p.run_id], levels) for p in places if p.arm == arm])
            for arm in arms
        ],
    }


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
    return round(float(np.mean([seed[key] for seed in seeds])))


def _band(values: Sequence[Sequence[float]]) -> Json:
    means = [float(np.mean(seeds)) for seeds in values]
    return {"mean": means, "low": list(map(min, values)), "high": list(map(max, values))}
