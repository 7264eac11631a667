"""Which samples one scoring finds hard, and whether to believe it."""

from dataclasses import asdict

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.store.runs import epochs_of
from stepwell.backend.store.scorings import baselines_viewed_on
from stepwell.backend.store.tables import FINISHED, Json
from stepwell.backend.views import cautions
from stepwell.backend.views.epochs import Levels
from stepwell.backend.views.histograms import Bars, allows_log, usual_axis
from stepwell.backend.views.scorings import Samples
from stepwell.backend.views.selection import UNCERTAIN
from stepwell.curriculum.levels import check_levels
from stepwell.curriculum.types import Ints

CLASSES_A_PAGE = 20
MOST_PAIRS = 10


def class_page(samples: Samples, page: int, size: int = CLASSES_A_PAGE) -> Json:
    count = len(samples.dataset.classes)
    page = min(page, (count - 1) // size)
    shown = list(range(page * size, min(count, (page + 1) * size)))
    return {"page": page, "more": shown[-1] + 1 < count, "shown": shown}


def difficulty_view(session: Session, samples: Samples, axis: str | None, page: int) -> Json:
    view = samples.heading(session)
    if not samples.columns:
        return view
    spec, labels, bins = samples.spec, samples.data.labels, samples.columns["bin"]
    scores, train = samples.columns[spec["score"]], samples.of_split("train")
    axis = axis or usual_axis(scores)
    bars, few_bars = Bars.suiting(scores, axis), Bars.suiting(scores, axis, bars=24)
    classes, numbers = class_page(samples, page), range(1, spec["bins"] + 1)
    by_class = [scores[labels == label] for label in classes["shown"]]
    view |= {
        "axis": "log" if bars.log else "linear",
        "allows_log": allows_log(scores),
        "cautions": [
            *cautions.teacher_cautions(train),
            *cautions.absent_classes(
                train.data.labels, train.columns["bin"], [1, spec["bins"]], samples.dataset.classes
            ),
            *cautions.dataset_cautions(train, spec["score"], spec["bins"]),
        ],
        "score": bars.of(scores, spec["score"])
        | {
            "percentile_90": float(np.percentile(scores, 90)),
            # Class-balanced bins have other edges in every class.
            "bin_edges": [float(scores[bins == number].min()) for number in numbers[1:]]
            if spec["balance"] == "global"
            else [],
        },
        "classes": classes,
        "by_class": [
            few_bars.of(own, spec["score"])
            | {"label": label, "count": len(own), "mean": float(own.mean()) if len(own) else None}
            for label, own in zip(classes["shown"], by_class, strict=True)
        ],
        "extreme_classes": _extreme_classes(labels, samples.columns["rank"]),
        "make_up": [
            np.bincount(labels[bins == number], minlength=len(samples.dataset.classes))[
                classes["shown"]
            ].tolist()
            for number in numbers
        ],
        "check": _check(session, samples),
    }
    return view | (_beliefs(samples) if samples.has_logits else {})


def _extreme_classes(labels: Ints, ranks: Ints) -> Json:
    """The classes whose samples rank lowest and highest on average."""
    present = np.unique(labels)
    mean_rank = np.bincount(labels, ranks)[present] / np.bincount(labels)[present]
    return {
        "easiest": int(present[mean_rank.argmin()]),
        "hardest": int(present[mean_rank.argmax()]),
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
