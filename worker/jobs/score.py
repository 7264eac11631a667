"""The job that turns what a teacher has found into scores, bins and levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from stepwell import plugins
from stepwell.arrays.rows import open_rows
from stepwell.arrays.scores import score_columns
from stepwell.arrays.snapshot import Split
from stepwell.backend.db.tables import Json
from stepwell.curriculum.scores import Score, Scored, row_slices, score_logits
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array, Floats, Sliced
from stepwell.errors import InputError
from stepwell.study.describing import teacher_of
from stepwell.study.teachers import fold_count
from stepwell.worker.jobs.context import JobContext
from stepwell.worker.jobs.teacher_folds import gather_teachers

Values = TypeVar("Values", bound=Sliced)


@dataclass(frozen=True)
class Evidence:
    """What a teacher of any kind leaves, by split."""

    logits: Mapping[str, str] = field(default_factory=dict)
    """Stored names."""
    scores: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)
    """Those that do not come from the final logits."""
    extras: Json = field(default_factory=dict)


def score(context: JobContext) -> None:
    files, spec = context.services.files, context.job.spec
    teacher, (_, splits) = teacher_of(spec["teacher"]), context.open_data()
    evidence = _evidence(context, teacher.kind, splits)
    result: Json = {"columns": {}, "logits": dict(evidence.logits), "accuracy": {}}
    for name, split in splits.items():
        if name not in evidence.logits and name not in evidence.scores:
            continue
        scored = Scored({}, {})
        if name in evidence.logits:
            with files.local(evidence.logits[name]).open("rb") as file:
                logits = _checked(open_rows(file), split, f"{name} logits")
                scored = score_logits(logits, split.labels)
            result["accuracy"][name] = float((scored.facts["predicted"] == split.labels).mean())
        chance = Streams("random-score", teacher.seed).uniform(len(split.ids), name)
        others = {**evidence.scores.get(name, {}), "random": chance}
        if plugins.is_plugin(spec["score"]):
            others[spec["score"]] = _by_plugin(
                spec["score"], files.load(evidence.logits[name]), split
            )
        for column, values in others.items():
            scored.scores[column] = Score(_checked(values, split, f"{name} scores"), values)
        columns = score_columns(scored, split.labels, spec["score"], spec["bins"], spec["balance"])
        result["columns"][name] = {column: files.save(array) for column, array in columns.items()}
    context.lease.finish(result | {"out_of_fold": fold_count(teacher) > 1} | evidence.extras)


def _evidence(context: JobContext, kind: str, splits: Mapping[str, Split]) -> Evidence:
    files = context.services.files
    if kind == "trained":
        return Evidence(*gather_teachers(files, context.needs, splits["train"].labels))
    if kind == "probe":
        probe = context.needs[0].result
        return Evidence(probe["logits"], extras={"embeddings": probe["embeddings"]})
    upload = context.job.spec["upload"]
    scores = {s: {"uploaded": files.load(name)} for s, name in upload.get("scores", {}).items()}
    return Evidence(upload.get("logits", {}), scores)


def _by_plugin(name: str, logits: Array, split: Split) -> Floats:
    values = np.asarray(
        plugins.function_of(plugins.SCORES, name)(logits, split.labels.astype(np.int64)), np.float64
    )
    if values.shape != split.ids.shape:
        raise InputError(f"“{name}” gave the shape {values.shape}, not one score for each sample.")
    return values


def _checked(values: Values, split: Split, what: str) -> Values:
    if len(values) != len(split.ids):
        raise InputError(f"There are {len(values):,} {what} for {len(split.ids):,} samples.")
    parts = row_slices(values) if len(values.shape) > 1 else [slice(None)]
    if not all(np.isfinite(values[rows]).all() for rows in parts):
        raise InputError(f"The teacher's {what} are not all finite numbers.")
    return values
