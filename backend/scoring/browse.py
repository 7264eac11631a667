"""The Browse page: each class's easiest and hardest samples, and the grid."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.datasets.samples import Samples, samples_key
from stepwell.backend.datasets.schemas import DatasetPage
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.scoring import schemas
from stepwell.backend.scoring.difficulty import class_page, ranked_by_class
from stepwell.backend.scoring.histograms import Bars, allows_log, default_axis
from stepwell.backend.scoring.selection import (
    Selection,
    drop_unusable_filters,
    matches,
    selected_indices,
    sort_column,
)
from stepwell.caching import memoized
from stepwell.curriculum.types import Ints

EXTREMES = 6
MOST_CLASS_BARS = 20


def browse_view(
    session: Session, samples: Samples, page: int, find: str
) -> schemas.Browse | DatasetPage:
    if not samples.columns:
        return samples.heading(session)
    classes = class_page(samples, page, find)
    extremes = [_extremes(samples, label) for label in classes["shown"]]
    return schemas.Browse(**samples.heading(session), classes=classes, extremes=extremes)


def _extremes(samples: Samples, label: int) -> schemas.ClassExtremes:
    members = ranked_by_class(samples)[label]
    # In a small class, no sample is shown as both easy and hard.
    easy, hard = min(EXTREMES, len(members) // 2), min(EXTREMES, (len(members) + 1) // 2)
    easiest, hardest = cards(samples, members[:easy]), cards(samples, members[::-1][:hard])
    return {"label": label, "count": len(members), "easiest": easiest, "hardest": hardest}


def batch_view(
    samples: Samples, selection: Selection, offset: int, limit: int
) -> schemas.SampleBatch:
    indices, by = selected_indices(samples, selection), sort_column(samples, selection)
    batch = cards(samples, indices[offset : offset + limit], by)
    return {"total": len(indices), "offset": offset, "by": by, "samples": batch}


def grid_view(
    session: Session, samples: Samples, selection: Selection, axis: schemas.Axis | None
) -> schemas.ScoredGrid | schemas.Grid:
    """The grid's charts. Each counts under every filter but its own, so it can be changed there."""
    selection, filters = drop_unusable_filters(samples, selection)
    by, labels = sort_column(samples, selection), samples.data.labels
    counts = np.bincount(
        labels[matches(samples, selection, "label")], minlength=len(samples.dataset.classes)
    )
    largest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASS_BARS])
    grid: schemas.Grid = {
        **samples.heading(session),
        **filters,
        "selection": selection.model_dump(),
        "total": int(matches(samples, selection).sum()),
        "by": by,
        "measures": samples.sortable_columns,
        "has_logits": samples.has_logits,
        "by_class": {"labels": largest.tolist(), "counts": counts[largest].tolist()},
    }
    if by is None:
        return grid
    bins = samples.columns["bin"][matches(samples, selection, "bin")]
    bars, digitized, could_be_log = _digitize(samples, by, axis)
    return schemas.ScoredGrid(
        **grid,
        axis=bars.axis,
        allows_log=could_be_log,
        histogram=bars.count(digitized[matches(samples, selection, "low", "high")], by),
        by_bin=np.bincount(bins, minlength=samples.spec["bins"] + 1)[1:].tolist(),
    )


@memoized(32, samples_key)
def _digitize(samples: Samples, by: str, axis: schemas.Axis | None) -> tuple[Bars, Ints, bool]:
    values = samples.columns[by]
    bars = Bars.for_values(values, axis or default_axis(values))
    return bars, bars.digitize(values), allows_log(values)
