"""The job that computes a pretrained backbone's features of one shard of a dataset's images."""

import numpy as np

from stepwell.arrays.growing import GrowingArray
from stepwell.worker.jobs.assignment import Assignment
from stepwell.worker.training.embedding import Embedder


def embed(work: Assignment) -> None:
    files, spec, progress = work.services.files, work.job.spec, work.progress()
    snapshot, _ = work.open_data()
    images = np.array_split(files.load(snapshot.inputs), spec["shards"])[spec["shard"]]
    progress(0, len(images))
    embedder = Embedder(spec["backbone"], images.shape[1:], spec["size"], work.hardware)
    with files.scratch() as folder:
        features = GrowingArray(folder / "features.npy", np.float32, (sum(embedder.widths),))
        for rows in embedder.features(images):
            features.extend(rows)
            progress(features.rows, len(images))
        name = files.put(features.close())
    work.lease.update(done=len(images))
    work.lease.finish({"features": name, "widths": embedder.widths})
