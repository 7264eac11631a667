import numpy as np
import pytest

from stepwell.arrays.snapshot import Snapshot
from stepwell.study.expansion import Material


@pytest.fixture
def material():
    """Expansion reads no stored file, so the names need nothing behind them."""
    splits, sizes = {"train": "train ids", "test": "test ids"}, {"train": 1000, "test": 200}
    snapshot = Snapshot("pixels", "labels", splits, sizes, [32, 32, 3], 10)
    uploads = {
        "my logits": {"logits": {"train": "a", "test": "b"}},
        "the same logits": {"logits": {"train": "a", "test": "b"}},
        "my scores": {"scores": {"train": "c"}},
    }
    return Material(snapshot, {s: np.arange(size) % 10 for s, size in sizes.items()}, uploads)
