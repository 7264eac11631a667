import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.curriculum.ramps import RAMPS, ramped

SHARES = st.floats(0.001, 1)


@pytest.mark.parametrize(
    ("name", "quarter_way"),
    [
        ("linear", 4000),
        ("quadratic", 2500),
        ("root", 6000),
        ("exponential", 2004),
        ("logarithmic", 8891),
        ("step", 2000),
        ("geometric", 2991),
    ],
)
def test_a_ramp_has_the_values_of_its_formula(name, quarter_way):
    found = ramped(name, 0.2, 0.8, 10, 10_000)
    assert [found[0], found[2], *found[8:]] == [2000, quarter_way, 10_000, 10_000]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.sampled_from(list(RAMPS)), SHARES, SHARES, st.integers(1, 200), st.integers(1, 5000))
def test_the_samples_in_use_never_shrink(name, start, ramp, epochs, count):
    found = ramped(name, start, ramp, epochs, count)
    assert len(found) == epochs
    assert found[0] >= 1 and found[-1] <= count
    assert (np.diff(found) >= 0).all()


def test_a_step_comes_on_time_despite_rounding():
    assert ramped("step", 0.5, 0.07, 100, 10)[6:8] == [5, 10]
