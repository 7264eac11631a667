"""Scores from running sums, against plain loops over the whole history."""

import math
import statistics
from itertools import pairwise

import numpy as np
import pytest

from stepwell.curriculum.dynamics import DYNAMICS, dynamic_scores, no_sums, observe


def from_sums(history, labels):
    sums = no_sums(len(labels))
    for logits in history:
        observe(sums, logits, labels)
    return dynamic_scores(sums)


def from_history(history, label):
    right = [z.index(max(z)) == label for z in history]
    p_true = [math.exp(z[label]) / sum(map(math.exp, z)) for z in history]
    falls = sum(before and not after for before, after in pairwise(right))
    return {
        "forgetting": falls if any(right) else len(history),
        "learned-epoch": next(e for e in range(len(right) + 1) if all(right[e:])) + 1,
        "aum": -statistics.mean(z[label] - max(z[:label] + z[label + 1 :]) for z in history),
        "confidence": 1 - statistics.mean(p_true),
        "variability": statistics.pstdev(p_true),
    }


@pytest.mark.parametrize(("epochs", "classes"), [(1, 3), (2, 2), (7, 2), (7, 4)])
def test_running_sums_give_what_the_whole_history_gives(epochs, classes):
    random = np.random.default_rng(0)
    history = random.normal(scale=3, size=(epochs, 80, classes)).astype(np.float32)
    labels = random.integers(classes, size=80)
    found = from_sums(history, labels)
    for sample, label in enumerate(labels):
        expected = from_history(history[:, sample].tolist(), label)
        assert {name: found[name][sample] for name in DYNAMICS} == pytest.approx(expected)


def test_higher_is_harder():
    always, late, unsteady, never = [4, 4, 4, 4], [-4, -4, 4, 4], [4, -4, 4, -4], [-4, -4, -4, -4]
    margins = np.array([always, late, unsteady, never], dtype=float).T
    found = from_sums(np.stack([margins, 0 * margins], axis=2), np.zeros(4, dtype=int))
    assert found["forgetting"].tolist() == [0, 0, 2, 4]
    assert found["learned-epoch"].tolist() == [1, 3, 5, 5]
    assert found["aum"].tolist() == [-4, 0, 0, 4]
    assert found["confidence"] == pytest.approx([0.018, 0.5, 0.5, 0.982], abs=1e-3)
    assert found["variability"] == pytest.approx([0, 0.482, 0.482, 0], abs=1e-3)


def test_easy_samples_keep_their_digits():
    found = from_sums(np.array([[[50.0, 0]], [[60.0, 0]]]), np.array([0]))
    misses = [math.exp(-50), math.exp(-60)]
    assert found["confidence"][0] == pytest.approx(statistics.mean(misses), rel=1e-12, abs=0)
    assert found["variability"][0] == pytest.approx(statistics.pstdev(misses), rel=1e-12, abs=0)
