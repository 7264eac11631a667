"""The job that fits linear probes to a dataset's embeddings, one for each fold."""

from collections.abc import Iterable

import numpy as np

from stepwell.arrays.appendable import AppendableArray
from stepwell.arrays.files import Files
from stepwell.curriculum.folds import folds_of
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.worker.jobs.context import JobContext
from stepwell.worker.training.linear_probe import fit_folds, predict, standardised


def probe(context: JobContext) -> None:
    files, spec, device = context.services.files, context.job.spec, context.hardware.device
    context.hardware.activate()
    snapshot, splits = context.open_data()
    shards = [files.load(shard.result["features"]) for shard in context.needs]
    if sum(map(len, shards)) != len(files.load(snapshot.labels)):
        raise InputError("The embeddings that this probe waited for have been deleted.")
    widths, classes = context.needs[0].result["widths"], snapshot.class_count
    embeddings = _stored(files, standardised(shards, widths), sum(widths))

    features, train = files.load(embeddings), splits["train"]
    folds = folds_of(train.labels, spec["folds"], Streams("teacher", spec["seed"]))
    weights = fit_folds(
        features, train.ids, train.labels, folds, classes, device, context.progress()
    )
    logits = {
        "train": _stored(files, predict(weights, features, train.ids, folds), classes),
        "test": _stored(files, predict(weights, features, splits["test"].ids, None), classes),
    }
    context.lease.update(done=spec["folds"])
    context.lease.finish({"logits": logits, "embeddings": embeddings})


def _stored(files: Files, chunks: Iterable[Array], width: int) -> str:
    with files.scratch() as folder:
        rows = AppendableArray(folder / "rows.npy", np.float32, (width,))
        for chunk in chunks:
            rows.extend(chunk)
        return files.put(rows.close())
