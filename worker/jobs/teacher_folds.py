"""The runs of a trained teacher, one for each fold, put together as one teacher."""

from collections.abc import Sequence

import numpy as np

from stepwell.arrays.appendable import AppendableArray
from stepwell.arrays.files import Files
from stepwell.backend.db.tables import Job
from stepwell.curriculum.dynamics import DYNAMICS, dynamic_scores, no_sums
from stepwell.curriculum.folds import mean_log_probabilities
from stepwell.curriculum.scores import row_slices
from stepwell.curriculum.types import Array, Floats, Ints
from stepwell.study.plans import Plan


def gather_teachers(
    files: Files, runs: Sequence[Job], labels: Ints
) -> tuple[dict[str, str], dict[str, dict[str, Floats]]]:
    """By split, the stored logits and the scores from the teachers' epochs.

    A training sample has those of the run that scored it. A test sample has the mean over the runs.
    """
    scored = [Plan.from_json(run.spec).scored(labels) for run in runs]
    sums = no_sums(len(labels))
    for run, rows in zip(runs, scored, strict=True):
        sums[rows] = files.load(run.result["sums"]["train"])
    on_test = [dynamic_scores(files.load(run.result["sums"]["test"])) for run in runs]
    scores = {
        "train": dynamic_scores(sums),
        "test": {name: np.mean([each[name] for each in on_test], axis=0) for name in DYNAMICS},
    }
    if len(runs) == 1:
        return runs[0].result["logits"], scores
    train, test = ([files.load(r.result["logits"][s]) for r in runs] for s in ("train", "test"))
    return {"train": _interleaved(files, train, scored), "test": _averaged(files, test)}, scores


def _interleaved(files: Files, parts: Sequence[Array], scored: Sequence[Ints]) -> str:
    """Not through a memory map, since writing to one on a full disk kills the process."""
    order, starts = np.argsort(np.concatenate(scored)), np.cumsum([0, *map(len, parts)])
    with files.scratch() as folder:
        whole = AppendableArray(folder / "logits.npy", parts[0].dtype, parts[0].shape[1:])
        for rows in np.array_split(order, len(parts) * len(list(row_slices(parts[0])))):
            block = np.empty((len(rows), parts[0].shape[1]), parts[0].dtype)
            for part, start in zip(parts, starts, strict=False):
                inside = (start <= rows) & (rows < start + len(part))
                block[inside] = part[rows[inside] - start]
            whole.extend(block)
        return files.put(whole.close())


def _averaged(files: Files, parts: Sequence[Array]) -> str:
    with files.scratch() as folder:
        mean = AppendableArray(folder / "logits.npy", np.float64, parts[0].shape[1:])
        for rows in row_slices(parts[0]):
            mean.extend(mean_log_probabilities([part[rows] for part in parts]))
        return files.put(mean.close())
