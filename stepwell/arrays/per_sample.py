"""Whether each test sample was right: one bit, or for graded VQA answers a byte of hundredths."""

from collections.abc import Iterable, Sequence

import numpy as np

from stepwell.curriculum.types import Array, Ints


def packed(correct: Array) -> bytes:
    return (np.packbits(correct) if correct.dtype == bool else _hundredths(correct)).tobytes()


def unpacked(epochs: Sequence[bytes], count: int, graded: bool) -> Array:
    """(epochs, count), from 0 for wrong to 1 for right."""
    rows = np.stack([np.frombuffer(epoch, dtype=np.uint8) for epoch in epochs])
    return rows / 100 if graded else np.unpackbits(rows, axis=1, count=count)


def accuracy_of(correct: Array) -> float:
    """Free of float32's rounding, so that equal accuracies are equal."""
    return int(_hundredths(correct).sum(dtype=np.int64)) / (100 * len(correct))


def _hundredths(correct: Array) -> Array:
    return np.asarray(np.rint(correct * 100.0), dtype=np.uint8)


def counts_within(epochs: Sequence[bytes], groups: Array) -> Ints:
    """From packed bits, how many are set in each of the (K, count) masks: (epochs, K)."""
    width = -(-groups.shape[1] // 64) * 8

    def words(rows: Iterable[bytes]) -> Array:
        joined = b"".join(row.ljust(width, b"\0") for row in rows)
        return np.frombuffer(joined, np.uint64).reshape(-1, width // 8)

    correct = words(epochs)
    counts = [np.bitwise_count(correct & mask).sum(axis=1) for mask in words(map(packed, groups))]
    return np.stack(counts, axis=1)
