"""How far two scores, or two teachers, agree on which samples are hard."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.backend.cache import memoized
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.db.tables import Json
from stepwell.backend.scoring.rankings import Ranking, bins_of_both, rankings_of
from stepwell.curriculum.agreement import bin_overlap, rank_correlation
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Ints
from stepwell.errors import InputError

MOST_POINTS = 3000
MOST_TEACHERS = 8


def agreement_view(session: Session, samples: Samples, a: str | None, b: str | None) -> Json:
    """By default: the scoring's own score against another teacher's, or against another score.

    So too in place of a score that does not cover these samples, which is then `replaced`.
    """
    view = samples.heading(session)
    if not samples.columns:
        return view
    rankings = rankings_of(samples)
    main = [ranking for ranking in rankings.values() if ranking.is_main]
    siblings = [r for r in rankings.values() if r.samples is main[0].samples]
    teachers = list({r.label: r for r in reversed(main)}.values())[::-1]
    teachers = sorted(teachers, key=lambda r: r.label != main[0].label)[:MOST_TEACHERS]
    others = [r for r in (*teachers, *siblings) if r.label != main[0].label] or main
    known = {f"{each['id']}:{score}" for each in view["scorings"] for score in each["scores"]}
    if unknown := {a, b} - {None, *known}:
        raise InputError(f"This dataset has no score “{unknown.pop()}”.")
    first, second = rankings.get(a or "", main[0]), rankings.get(b or "", others[0])

    return view | {
        "options": [{"name": r.name, "label": r.label} for r in rankings.values()],
        "replaced": bool({a, b} - {None, *rankings}),
        **_pair(samples, first, second),
        "scores": _matrix(siblings, [r.score for r in siblings]),
        "teachers": _matrix(teachers, [r.label for r in teachers]),
    }


@memoized(32, lambda samples, first, second: (samples.key, first.name, second.name))
def _pair(samples: Samples, first: Ranking, second: Ranking) -> Json:
    count, size = first.samples.spec["bins"], len(first.values)
    bins = bins_of_both(first, second)
    overlap = bin_overlap(bins[0], bins[1], count)
    shown = np.sort(Streams("view", 0).permutation(size, "points")[:MOST_POINTS])
    return {
        "a": _side(first, shown),
        "b": _side(second, shown),
        "points": {"index": shown.tolist(), "label": samples.data.labels[shown].tolist()},
        "correlation": rank_correlation(first.ranks, second.ranks),
        "overlap": overlap.tolist(),
        "same_bin": float(np.trace(overlap) / size),
        "data_map": _data_map(samples, shown),
    }


def _side(ranking: Ranking, shown: Ints) -> Json:
    percentile = ranking.ranks[shown] / max(1, len(ranking.ranks) - 1)
    named = {"name": ranking.name, "label": ranking.label}
    return named | {"values": ranking.values[shown].tolist(), "percentile": percentile.tolist()}


@memoized(32, lambda rankings, labels: (*((r.samples.key, r.score) for r in rankings), *labels))
def _matrix(rankings: list[Ranking], labels: list[str]) -> Json:
    values = [[rank_correlation(a.ranks, b.ranks) for b in rankings] for a in rankings]
    return {"names": [r.name for r in rankings], "labels": labels, "correlation": values}


def _data_map(samples: Samples, shown: Ints) -> Json | None:
    """The stored `confidence` is turned so that higher is harder; the map has it as published."""
    if "variability" not in samples.measures:
        return None
    return {
        "confidence": (1 - samples.columns["confidence"][shown]).tolist(),
        "variability": samples.columns["variability"][shown].tolist(),
        "bin": samples.columns["bin"][shown].tolist(),
    }
