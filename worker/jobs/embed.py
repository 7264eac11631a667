"""The jobs that pass one shard of a dataset's inputs through a pretrained backbone."""

import numpy as np

from stepwell.arrays.appendable import AppendableArray
from stepwell.modalities import modality_of
from stepwell.worker.jobs.context import JobContext
from stepwell.worker.modalities import worker_module


def embed(context: JobContext) -> None:
    files, spec, progress = context.services.files, context.job.spec, context.progress()
    snapshot, _ = context.open_data()
    modality = modality_of(snapshot)
    module = worker_module(modality)
    every = module.embedder_inputs(modality.reader(files, snapshot))
    inputs = np.array_split(every, spec["shards"])[spec["shard"]]
    progress(0, len(inputs))
    embedder = module.build_embedder(spec, inputs, context.hardware)
    with files.scratch() as folder:
        features = AppendableArray(folder / "features.npy", np.float32, embedder.row_shape)
        for rows in embedder.features(inputs):
            features.extend(rows)
            progress(features.rows, len(inputs))
        name = files.put(features.close())
    context.lease.update(done=len(inputs))
    context.lease.finish({"features": name, "widths": embedder.widths})
