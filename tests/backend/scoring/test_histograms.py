from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.backend.scoring.histograms import Bars
from stepwell.backend.scoring.warnings import tied_share
from stepwell.curriculum.bins import ranks_of

VALUES = st.lists(st.floats(-1e9, 1e9) | st.floats(0, 1e-30) | st.integers(0, 9), min_size=1)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(VALUES, st.sampled_from(["log", "linear"]))
def test_every_value_is_in_the_one_bar_whose_range_holds_it(numbers, axis):
    bars = Bars.for_values(np.array(numbers, dtype=float), axis)
    ends = [-np.inf, *bars.edges[1:-1], np.inf]
    expected = [sum(a <= x < b for x in numbers) for a, b in pairwise(ends)]
    assert np.isfinite(bars.edges).all()
    assert bars.histogram(np.array(numbers, dtype=float), "x")["counts"] == expected
    assert sum(expected) == len(numbers)


def test_whole_numbers_get_a_bar_each():
    values = np.array([0.0, 0, 1, 3])
    assert Bars.for_values(values).histogram(values, "x")["counts"] == [2, 1, 0, 1]


def test_values_that_only_rounded_together_are_no_tie():
    values = np.array([0.0, 0, 0, 1, 1, 2, 3, 4])
    assert tied_share(values, ranks_of(values)) == 5 / 8
    assert tied_share(values, ranks_of(np.array([-900.0, -950, -800, 0, 0, 1, 2, 3]))) == 2 / 8
