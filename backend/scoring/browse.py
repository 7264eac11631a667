"""Looking at samples: each class's extremes, and the grid."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.cache import memoized
from stepwell.backend.datasets.samples import Samples, by_samples
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db.tables import Json
from stepwell.backend.scoring.difficulty import class_page, ranked_by_class
from stepwell.backend.scoring.histograms import Bars, allows_log, usual_axis
from stepwell.backend.scoring.selection import Selection, applying, column_for, matches, selected
from stepwell.curriculum.types import Ints

EXTREMES = 6
MOST_CLASS_BARS = 20


def extremes_view(session: Session, samples: Samples, page: int, find: str = "") -> Json:
    """For each class, the easiest samples from the easiest, and the hardest from the hardest."""
    view = samples.heading(session)
    if not samples.columns:
        return view
    classes, rows = class_page(samples, page, find=find), []
    for label in classes["shown"]:
        members = ranked_by_class(samples)[label]
        # In a small class, no sample is shown as both easy and hard.
        easy, hard = min(EXTREMES, len(members) // 2), min(EXTREMES, (len(members) + 1) // 2)
        ends = {"easiest": members[:easy], "hardest": members[::-1][:hard]}
        shown = {end: cards(samples, indices) for end, indices in ends.items()}
        rows.append({"label": label, "count": len(members)} | shown)
    return view | {"classes": classes, "extremes": rows}


def batch_view(samples: Samples, selection: Selection, offset: int, limit: int) -> Json:
    indices, by = selected(samples, selection), column_for(samples, selection)
    batch = cards(samples, indices[offset : offset + limit], by)
    return {"total": len(indices), "offset": offset, "by": by, "samples": batch}


def grid_view(session: Session, samples: Samples, selection: Selection, axis: str | None) -> Json:
    """The grid's charts. Each counts under every filter but its own, so it can be changed there."""
    selection, filters = applying(samples, selection)
    by, labels = column_for(samples, selection), samples.data.labels
    counts = np.bincount(
        labels[matches(samples, selection, "label")], minlength=len(samples.dataset.classes)
    )
    largest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASS_BARS])
    view = samples.heading(session) | {
        **filters,
        "selection": selection.model_dump(),
        "total": int(matches(samples, selection).sum()),
        "by": by,
        "measures": samples.measures,
        "has_logits": samples.has_logits,
        "by_class": {"labels": largest.tolist(), "counts": counts[largest].tolist()},
    }
    if by is None:
        return view
    bins = samples.columns["bin"][matches(samples, selection, "bin")]
    bars, places, could_be_log = _binned(samples, by, axis)
    return view | {
        "axis": "log" if bars.log else "linear",
        "allows_log": could_be_log,
        "histogram": bars.of_places(places[matches(samples, selection, "low", "high")], by),
        "by_bin": np.bincount(bins, minlength=samples.spec["bins"] + 1)[1:].tolist(),
    }


@memoized(32, by_samples)
def _binned(samples: Samples, by: str, axis: str | None) -> tuple[Bars, Ints, bool]:
    values = samples.columns[by]
    bars = Bars.suiting(values, axis or usual_axis(values))
    return bars, bars.places(values), allows_log(values)
