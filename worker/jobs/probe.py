"""The jobs that embed a dataset with a frozen backbone, and fit linear probes to the features."""

from collections.abc import Iterator

import numpy as np

from stepwell.curriculum.folds import folds_of
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.modalities import modality_of
from stepwell.worker.jobs.context import JobContext
from stepwell.worker.modalities import worker_module
from stepwell.worker.training.linear_probe import fit_folds, predict, standardised


def embed(context: JobContext) -> None:
    """One shard of the inputs."""
    files, spec, progress = context.services.files, context.job.spec, context.progress()
    snapshot, _ = context.open_data()
    modality = modality_of(snapshot)
    reader = modality.reader(files, snapshot)
    inputs = np.array_split(reader.inputs(), spec["shards"])[spec["shard"]]
    progress(0, len(inputs))
    build = worker_module(modality).build_embedder
    embedder = build(spec["backbone"], inputs.shape[1:], spec["size"], context.hardware)

    def batches() -> Iterator[Array]:
        done = 0
        for rows in embedder.features(inputs):
            yield rows
            progress(done := done + len(rows), len(inputs))

    name = context.store_rows(batches(), embedder.row_shape)
    context.lease.update(done=len(inputs))
    context.lease.finish({"features": name, "widths": embedder.widths})


def probe(context: JobContext) -> None:
    files, spec, device = context.services.files, context.job.spec, context.hardware.device
    context.hardware.activate()
    snapshot, splits = context.open_data()
    shards = [files.load(shard.result["features"]) for shard in context.needs]
    if sum(map(len, shards)) != len(files.load(snapshot.labels)):
        raise InputError("The embeddings that this probe waited for have been deleted.")
    widths, classes = context.needs[0].result["widths"], snapshot.class_count
    embeddings = context.store_rows(standardised(shards, widths), (sum(widths),))

    features, train, test = files.load(embeddings), splits["train"], splits["test"]
    folds = folds_of(train.labels, spec["folds"], Streams("teacher", spec["seed"]))
    weights = fit_folds(
        features, train.ids, train.labels, folds, classes, device, context.progress()
    )
    logits = {
        "train": context.store_rows(predict(weights, features, train.ids, folds), (classes,)),
        "test": context.store_rows(predict(weights, features, test.ids, None), (classes,)),
    }
    context.lease.update(done=spec["folds"])
    context.lease.finish({"logits": logits, "embeddings": embeddings})
