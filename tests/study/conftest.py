import numpy as np
import pytest

from stepwell.arrays.snapshot import Snapshot
from stepwell.study.data import LoadedDataset


@pytest.fixture
def loaded():
    """A loaded dataset. Expansion reads no pixels, so their name needs nothing behind it."""
    splits, sizes = {"train": "train ids", "test": "test ids"}, {"train": 1000, "test": 200}
    snapshot = Snapshot("pixels", "labels", splits, sizes, [32, 32, 3], 10)
    uploads = {
        "my logits": {"logits": {"train": "a", "test": "b"}},
        "the same logits": {"logits": {"train": "a", "test": "b"}},
        "my scores": {"scores": {"train": "c"}},
    }
    stored = {"labels": np.arange(1200) % 10, "train ids": np.arange(1000), "c": np.arange(1000.0)}
    labels = {split: np.arange(size) % 10 for split, size in sizes.items()}
    return LoadedDataset(snapshot, labels, uploads, load=stored.__getitem__)
