"""Which samples one scoring finds hard, and whether to believe it."""

from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.cache import memoized
from stepwell.backend.datasets.samples import Samples, by_samples
from stepwell.backend.db.tables import FINISHED, Json
from stepwell.backend.runs.epochs import Levels
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.scoring import warnings
from stepwell.backend.scoring.histograms import Bars, allows_log, usual_axis
from stepwell.backend.scoring.queries import baselines_viewed_on
from stepwell.backend.scoring.selection import UNCERTAIN
from stepwell.curriculum.levels import check_levels
from stepwell.curriculum.types import Array, Ints

CLASSES_A_PAGE = 20
MOST_PAIRS = 10


def class_page(samples: Samples, page: int, size: int = CLASSES_A_PAGE, find: str = "") -> Json:
    """Of the classes that have `find` in their name."""
    names, words = samples.dataset.classes, find.strip().casefold()
    found = [label for label, name in enumerate(names) if words in name.casefold()]
    page = min(page, max(0, len(found) - 1) // size)
    return {
        "page": page,
        "more": len(found) > (page + 1) * size,
        "shown": found[page * size :][:size],
    }


@memoized(8, by_samples)
def ranked_by_class(samples: Samples) -> list[Ints]:
    """Each class's samples, from the easiest."""
    labels = samples.data.labels
    ends = np.cumsum(np.bincount(labels, minlength=len(samples.dataset.classes)))
    return list(np.split(np.lexsort((samples.columns["rank"], labels)), ends[:-1]))


def difficulty_view(
    session: Session, samples: Samples, axis: str | None, page: int, find: str = ""
) -> Json:
    view = samples.heading(session)
    if not samples.columns:
        return view
    score = samples.spec["score"]
    (spread, few_bars), classes = _spread(samples, axis), class_page(samples, page, find=find)
    members = [np.sort(ranked_by_class(samples)[label]) for label in classes["shown"]]
    by_class = [samples.columns[score][own] for own in members]
    bins = [samples.columns["bin"][own] for own in members]
    return {
        **view,
        **spread,
        **_overview(samples),
        "classes": classes,
        "by_class": [
            few_bars.of(own, score)
            | {"label": label, "count": len(own), "mean": float(own.mean()) if len(own) else None}
            for label, own in zip(classes["shown"], by_class, strict=True)
        ],
        "make_up": [
            [int((own == number).sum()) for own in bins]
            for number in range(1, samples.spec["bins"] + 1)
        ],
        "check": _check(session, samples),
    }


@memoized(32, by_samples)
def _spread(samples: Samples, axis: str | None) -> tuple[Json, Bars]:
    """The score's histogram, and the bars of a class's small one."""
    spec, bins = samples.spec, samples.columns["bin"]
    scores = samples.columns[spec["score"]]
    axis = axis or usual_axis(scores)
    bars = Bars.suiting(scores, axis)
    # Class-balanced bins have other edges in every class.
    later = range(2, spec["bins"] + 1) if spec["balance"] == "global" else ()
    marks = {
        "percentile_90": float(np.percentile(scores, 90)),
        "bin_edges": [float(scores[bins == number].min()) for number in later],
    }
    spread = {
        "axis": "log" if bars.log else "linear",
        "allows_log": allows_log(scores),
        "score": bars.of(scores, spec["score"]) | marks,
    }
    return spread, Bars.suiting(scores, axis, bars=24)


@memoized(32, by_samples)
def _overview(samples: Samples) -> Json:
    spec, train = samples.spec, samples.of_split("train")
    return {
        "cautions": [
            *warnings.teacher_cautions(train),
            *warnings.absent_classes(
                train.data.labels, train.columns["bin"], [1, spec["bins"]], samples.dataset.classes
            ),
            *warnings.dataset_cautions(train, spec["score"], spec["bins"]),
        ],
        "extreme_classes": _extreme_classes(samples.data.labels, samples.columns[spec["score"]]),
        **(_beliefs(samples) if samples.has_logits else {}),
    }


def _extreme_classes(labels: Ints, scores: Array) -> Json:
    """The classes with the lowest and the highest mean score, as their charts give it."""
    present = np.flatnonzero(np.bincount(labels))
    means = np.bincount(labels, scores)[present] / np.bincount(labels)[present]
    return {
        "easiest": int(present[means.argmin()]),
        "hardest": int(present[means.argmax()]),
        "lowest": float(means.min()),
        "highest": float(means.max()),
    }


def _beliefs(samples: Samples) -> Json:
    p_true, confusion = samples.columns["p_true"], samples.columns["confusion"]
    uncertain = p_true < UNCERTAIN
    return {
        "uncertain": int(uncertain.sum()),
        "p_true": Bars.between(0, 1).of(p_true, "p_true"),
        "p_true_zoomed": Bars.between(0, UNCERTAIN, 38).of(p_true[uncertain], "p_true"),
        "confusion": Bars.suiting(confusion[uncertain]).of(confusion[uncertain], "confusion"),
        **_confusions(samples.data.labels, samples.columns["predicted"], samples.dataset.classes),
    }


def _confusions(labels: Ints, predicted: Ints, classes: list[str]) -> Json:
    """The commonest mistakes, and the matrix: of all classes, or of those most confused."""
    codes, counts = np.unique(
        labels.astype(np.int64) * len(classes) + predicted, return_counts=True
    )
    rows, columns = np.divmod(codes, len(classes))
    mistakes = np.flatnonzero(rows != columns)
    mistakes = mistakes[np.argsort(-counts[mistakes], kind="stable")]
    involved = np.column_stack([rows[mistakes], columns[mistakes]])[: CLASSES_A_PAGE**2].ravel()
    candidates = dict.fromkeys([*involved.tolist(), *range(min(len(classes), CLASSES_A_PAGE))])
    shown = sorted(list(candidates)[:CLASSES_A_PAGE])
    matrix = np.zeros((len(shown), len(shown)), dtype=np.int64)
    inside = np.isin(rows, shown) & np.isin(columns, shown)
    places = np.searchsorted(shown, rows[inside]), np.searchsorted(shown, columns[inside])
    matrix[places] = counts[inside]
    sizes = np.bincount(labels)
    return {
        "matrix": {"classes": shown, "counts": matrix.tolist()},
        "pairs": [
            {"label": int(rows[n]), "predicted": int(columns[n]), "count": int(counts[n])}
            | {"share": float(counts[n] / sizes[rows[n]])}
            for n in mistakes[:MOST_PAIRS]
        ],
    }


def _check(session: Session, samples: Samples) -> Json | None:
    """Judged on the finished baselines of the newest study that has any."""
    levels = Levels(samples.files, samples.scoring)
    if samples.scoring is None or not levels.sizes:
        return None
    places = baselines_viewed_on(session, samples.scoring.id)
    done = [place for place in places if place.run.job.state == FINISHED]
    if not done:
        return None
    done = [p for p in done if (p.study_id, p.cell) == (done[0].study_id, done[0].cell)]
    last = epochs_of(session, [place.run_id for place in done], only=[done[0].run.job.total])
    by_seed = [by for by in levels.accuracy([rows[0] for rows in last.values()]) if by]
    return asdict(check_levels(by_seed, levels.sizes)) | {"study": done[0].study_id}
