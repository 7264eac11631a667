"""The jobs that pass one shard of a dataset's images through a pretrained backbone."""

import numpy as np

from stepwell.arrays.appendable import AppendableArray
from stepwell.worker.jobs.context import JobContext
from stepwell.worker.training.embedding import Embedder


def embed(work: JobContext) -> None:
    """An `embedding` has one row of features for each image, and `regions` a grid of them."""
    files, spec, progress = work.services.files, work.job.spec, work.progress()
    snapshot, _ = work.open_data()
    images = np.array_split(files.load(snapshot.inputs), spec["shards"])[spec["shard"]]
    progress(0, len(images))
    embedder = Embedder(spec["backbone"], images.shape[1:], spec["size"], work.hardware)
    compute = embedder.regions if work.job.kind == "regions" else embedder.features
    row = next(compute(np.zeros((1, *images.shape[1:]), np.uint8))).shape[1:]
    with files.scratch() as folder:
        features = AppendableArray(folder / "features.npy", np.float32, row)
        for rows in compute(images):
            features.extend(rows)
            progress(features.rows, len(images))
        name = files.put(features.close())
    work.lease.update(done=len(images))
    work.lease.finish({"features": name, "widths": embedder.widths})
