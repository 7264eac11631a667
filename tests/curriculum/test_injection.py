import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from stepwell.curriculum.injection import held_out, long_tail, with_noise
from stepwell.curriculum.streams import Streams

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
LABELS = st.lists(st.integers(0, 4), min_size=1, max_size=200).map(np.array)
STREAMS = Streams("data", 0)


@seeded
@given(LABELS, st.floats(0, 0.5))
def test_a_validation_share_is_stratified_and_empties_no_class(labels, share):
    marked = held_out(labels, share, STREAMS)
    for label in set(labels):
        own = marked[labels == label]
        assert abs(own.sum() - share * len(own)) <= 0.5
        assert not own.all()


@seeded
@given(LABELS, st.floats(0, 0.99))
def test_noise_changes_exactly_its_share_and_more_noise_adds_to_it(labels, share):
    less, more = (with_noise(labels, 5, each, STREAMS) for each in (share / 2, share))
    assert (more != labels).sum() == round(share * len(labels))
    assert (less == more)[less != labels].all()


def test_a_wrong_label_is_any_other_class_alike():
    noisy = with_noise(np.full(9000, 3), 10, 0.5, STREAMS)
    assert chisquare(np.delete(np.bincount(noisy, minlength=10), 3)).pvalue > 0.01


def test_imbalance_thins_the_classes_geometrically_in_an_order_drawn_from_the_seed():
    labels = np.arange(3000) % 3
    counts = [
        np.bincount(labels[long_tail(labels, 3, 100, Streams("data", seed))]) for seed in range(6)
    ]
    assert all(sorted(own) == pytest.approx([10, 100, 1000]) for own in counts)
    assert len({tuple(own) for own in counts}) > 1
