"""From a number to the images: the test samples that one side gets right and the other wrong."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db.tables import FINISHED, Json, Run
from stepwell.backend.runs.epochs import Levels, marks_of
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.runs.run_groups import Side, labels_for
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError

PAGE = 24
MOST_CLASSES = 20


def differences_view(
    session: Session, files: Files, a: Side, b: Side, level: int | None = None,
    label: int | None = None, epoch: int | None = None, page: int = 0, size: int = PAGE,
) -> Json:  # fmt: skip
    """Over the seeds that both have finished, or else over all that each has.

    Levels are those of the first side's scoring. Each breakdown counts under the other's filter.
    """
    if not a.shares_test_set(b, files):
        raise InputError("These two were tested on different samples or labels.")
    done = [{s: r for s, r in side.runs.items() if r.job.state == FINISHED} for side in (a, b)]
    if not all(done):
        raise InputError("Each side needs a finished run.")
    shared = sorted(done[0].keys() & done[1].keys())
    runs = [[own[seed] for seed in shared or own] for own in done]
    scoring = a.scoring or b.scoring
    samples, levels = (
        Samples(files, (a if a.scoring else b).dataset, "test", scoring),
        Levels(files, scoring, a.snapshot),
    )
    labels = a.snapshot.open(files, "test").labels
    right = [_marks(session, own, epoch, a.snapshot).sum(axis=0, dtype=float) for own in runs]
    # Rounded, so that 3 of 3 against 2 ties with 2 of 3 against 1.
    gain = (right[0] / len(runs[0]) - right[1] / len(runs[1])).round(12)

    everything = np.ones(len(labels), dtype=bool)
    on_level = (
        everything if level is None or levels.of_samples is None else levels.of_samples == level
    )
    in_class = everything if label is None else labels == label
    chosen, names = np.flatnonzero(on_level & in_class), labels_for([a, b])
    sides: list[Json] = []
    for own, side, sign in zip((0, 1), (a, b), (1, -1), strict=True):
        won = chosen[sign * gain[chosen] > 1e-12]
        won = won[np.argsort(-sign * gain[won], kind="stable")]
        shown = won[page * size :][:size]
        mistakes = _mistakes(samples, runs[1 - own], shown) if epoch is None else {}
        sides.append(
            {"item": side.item, "arm": side.arm, "name": names[own], "address": side.address}
            | {"runs": len(runs[own]), "wins": len(won)}
            | {"always": int(np.isclose(sign * gain[won], 1).sum())}
            | {
                "accuracy": float(right[own][chosen].mean() / len(runs[own]))
                if len(chosen)
                else None
            }
            | {
                "samples": [
                    card
                    | {"right": [round(float(each[card["index"]]), 2) for each in right]}
                    | {"taken_for": mistakes.get(card["index"])}
                    for card in cards(samples, shown)
                ]
            }
        )
    by_level = levels.of_samples
    return {
        "dataset": {"id": samples.dataset.id, "classes": samples.dataset.classes},
        "scoring": scoring.id if scoring else None,
        "filters": {"level": level, "label": label, "epoch": epoch},
        "level_names": levels.names,
        "kind": a.snapshot.kind,
        "paired": bool(shared),
        "total": len(chosen),
        "difference": float(gain[chosen].mean()) if len(chosen) else None,
        "sides": sides,
        "page": page,
        "more": any(side["wins"] > (page + 1) * size for side in sides),
        "by_level": [] if by_level is None else _breakdown(gain[in_class], by_level[in_class]),
        "by_class": _breakdown(gain[on_level], labels[on_level]),
    }


def _marks(session: Session, runs: Sequence[Run], epoch: int | None, data: Snapshot) -> Array:
    last = runs[0].job.total
    if epoch is not None and epoch > last:
        raise InputError(f"One side has only {last} epochs.")
    rows = epochs_of(session, [run.id for run in runs], only=[epoch or last])
    return marks_of([rows[run.id][0] for run in runs], data)


def _mistakes(samples: Samples, runs: Sequence[Run], shown: Ints) -> dict[int, str]:
    """For each sample, these runs' commonest wrong answer."""
    answers = np.array([samples.files.load(run.job.result["predicted"])[shown] for run in runs])
    truth = samples.truth[shown]
    wrong = (Counter(own[own != true].tolist()) for true, own in zip(truth, answers.T, strict=True))
    pairs = zip(shown.tolist(), wrong, strict=True)
    return {index: samples.answer_name(own.most_common(1)[0][0]) for index, own in pairs if own}


def _breakdown(gain: Array, groups: Ints) -> list[Json]:
    """The difference in each group, or in those where it is largest."""
    present = np.unique(groups)
    sizes = np.bincount(groups)[present]
    means = np.bincount(groups, gain)[present] / sizes
    largest = np.sort(np.argsort(-np.abs(means), kind="stable")[:MOST_CLASSES])
    return [
        {"group": int(present[n]), "samples": int(sizes[n]), "difference": float(means[n])}
        for n in largest
    ]
