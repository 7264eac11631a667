"""The samples behind a task, with what one run made of them."""

import numpy as np
from sqlalchemy.orm import Session

from stepwell.arrays.files import Files
from stepwell.backend.datasets.samples import Samples
from stepwell.backend.datasets.thumbnails import cards
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import FINISHED, Json, Run
from stepwell.backend.runs.epochs import marks_of
from stepwell.backend.runs.queries import epochs_of
from stepwell.backend.runs.run_groups import Side
from stepwell.backend.studies.tasks import task_name, task_of_label
from stepwell.errors import InputError, NotFoundError

PAGE = 48


def predictions_view(
    session: Session, files: Files, run_id: int, task: int, min_task_size: int, epoch: int | None,
    low: float | None, high: float | None, page: int,
) -> Json:  # fmt: skip
    """Test samples after the last epoch, wrong ones first.

    With an `epoch` that ends a stage: training samples, from the highest loss in [low, high).
    """
    job, side = get(session, Run, run_id).job, Side.open(session, f"run:{run_id}")
    train = Samples(files, side.dataset, "train", None, side.snapshot)
    labels = np.flatnonzero(task_of_label(train, min_task_size) == task).tolist()
    if not labels:
        raise NotFoundError(f"There is no task {task}.")
    rows = epochs_of(session, [run_id], only=[epoch or job.total])[run_id]
    if epoch is None:
        if job.state != FINISHED:
            raise InputError(f"Run {run_id} has not finished, so it has no answers yet.")
        samples, key, values = train.of_split("test"), "mark", marks_of(rows, side.snapshot)[0]
        predicted, order = job.result["predicted"], np.argsort(values, kind="stable")
    else:
        if "losses" not in (kept := (rows[0].tasks if rows else None) or {}):
            raise NotFoundError(f"Run {run_id} kept no losses after epoch {epoch}.")
        samples, key, values = train, "loss", files.load(kept["losses"]).astype(float)
        predicted, order = kept["predicted"], np.argsort(-values, kind="stable")
    passing = np.isin(samples.data.labels, labels)
    passing &= (values >= (-np.inf if low is None else low)) & (
        values < (np.inf if high is None else high)
    )
    indices, answers = order[passing[order]], files.load(predicted)
    return {
        "run": {"id": run_id, "arm": side.arm, "seed": job.spec["seed"], "study": side.study_id},
        "dataset": {"id": side.dataset.id, "classes": side.dataset.classes},
        "kind": samples.snapshot.kind,
        "linked": epoch is None or not side.snapshot.derived,
        "task": task_name(side.dataset.classes, labels),
        "members": [side.dataset.classes[label] for label in labels],
        "filters": {"task": task, "epoch": epoch, "low": low, "high": high},
        "total": len(indices),
        "samples": [
            card
            | {key: float(values[card["index"]])}
            | {"predicted": samples.answer_name(int(answers[card["index"]]))}
            for card in cards(samples, indices[page * PAGE :][:PAGE])
        ],
        "page": page,
        "more": len(indices) > (page + 1) * PAGE,
    }
