"""The job that turns a teacher's logits into scores, bins and levels."""

import numpy as np

from stepwell.arrays.scores import score_columns
from stepwell.backend.store.tables import Json
from stepwell.curriculum.scores import score_logits
from stepwell.errors import InputError
from stepwell.worker.jobs.assignment import Assignment


def score(work: Assignment) -> None:
    files, spec = work.services.files, work.job.spec
    _, splits = work.open_data()
    logits = work.needs[0].result["logits"]
    result: Json = {"logits": logits, "columns": {}, "accuracy": {}}
    for name, split in splits.items():
        scored = score_logits(files.load(logits[name]), split.labels)
        if np.isnan(scored.facts["p_true"]).any():
            raise InputError("The teacher's logits are not all numbers. Try a lower learning rate.")
        columns = score_columns(scored, split.labels, spec["score"], spec["bins"], spec["balance"])
        result["columns"][name] = {column: files.save(array) for column, array in columns.items()}
        result["accuracy"][name] = float((columns["predicted"] == split.labels).mean())
    work.lease.finish(result)
