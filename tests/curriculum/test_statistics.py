import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from stepwell.curriculum.levels import check_levels, level_accuracy
from stepwell.curriculum.statistics import estimate, holm, seeds_to_settle, spreads, wilson

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@seeded
@given(st.lists(st.integers(-500, 500), min_size=2, max_size=12))
def test_an_estimate_is_scipys_t_test(hits):
    assume(len(set(hits)) > 1)
    values = [count / 10_000 for count in hits]
    found, expected = estimate(values), stats.ttest_1samp(values, 0)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("values", [[0.1], [0.1, 0.1], [0.7 - 0.6, 0.3 - 0.2]])
def test_there_is_no_interval_without_a_spread(values):
    found = estimate(values)
    assert (found.mean, found.interval, found.p) == (pytest.approx(0.1), None, None)


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


@seeded
@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=8))
def test_holm_rejects_what_the_step_down_procedure_rejects(p_values):
    rejected = set()
    for done, index in enumerate(np.argsort(p_values)):
        if p_values[index] * (len(p_values) - done) >= 0.05:
            break
        rejected.add(index)
    assert {index for index, p in enumerate(holm(p_values)) if p < 0.05} == rejected


@seeded
@given(st.integers(0, 300), st.integers(0, 300))
def test_a_binomial_interval_is_scipys(right, wrong):
    assume(right + wrong)
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert wilson(right / (right + wrong), right + wrong) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("effect", [0.1, 0.3, 0.5, 1, 2])
def test_the_seeds_to_settle_give_a_power_of_four_in_five(effect):
    def power(seeds):
        return stats.nct.sf(stats.t.ppf(0.975, seeds - 1), seeds - 1, effect * seeds**0.5)

    seeds = seeds_to_settle(-effect / 100, 1 / 100)
    assert power(seeds) > 0.79 and power(seeds - 2) < 0.8


def test_no_number_of_seeds_settles_a_difference_of_zero():
    assert seeds_to_settle(0, 0.01) is None


def test_level_accuracy_by_hand():
    correct = np.array([[1, 0, 1, 0, 0], [1, 1, 1, 0, 1]], dtype=bool)
    found = level_accuracy(correct, np.array([1, 2, 1, 2, 2]), 2)
    np.testing.assert_allclose(found, [[1, 0], [1, 2 / 3]])


def test_the_papers_weakest_teacher_fails_the_check():
    check = check_levels([[0.4475, 0.4225, 0.4295, 0.4265, 0.4340]], [2000] * 5)
    assert not check.passed
    assert "from L2 to L3, from L4 to L5" in check.text


def test_the_check_averages_seeds_counts_samples_once_and_refuses_a_tie():
    check = check_levels([[0.9, 0.6], [0.7, 0.8]], [100, 100])
    assert check.passed and check.accuracy == pytest.approx([0.8, 0.7])
    expected = stats.binomtest(80, 100).proportion_ci(method="wilson")
    assert check.intervals[0] == pytest.approx(tuple(expected))
    assert not check_levels([[0.9, 0.9, 0.5]], [10] * 3).passed


def test_levels_that_are_both_at_the_ceiling_are_not_compared():
    check = check_levels([[0.995, 1.0, 1.0, 0.9, 0.5]], [200] * 5)
    assert check.passed
    assert "not compared from L1 to L2, from L2 to L3, where both" in check.text
    assert not check_levels([[1.0, 1.0, 0.5, 0.6]], [200] * 4).passed


def test_a_rise_near_the_ceiling_fails_once_the_test_set_can_show_it():
    assert check_levels([[0.96, 0.99, 0.5]], [100] * 3).passed
    assert not check_levels([[0.96, 0.99, 0.5]], [2000] * 3).passed


def test_a_score_neither_passes_nor_fails_when_every_level_is_at_the_ceiling():
    check = check_levels([[1.0, 1.0, 0.99]], [100] * 3)
    assert "cannot be checked" in check.text
    assert (check.passed, check.judged) == (False, False)


def test_the_spread_between_two_arms_is_the_paired_t_test():
    table = np.random.default_rng(0).normal(0.7, 0.01, size=(2, 6))
    found = spreads(table)
    assert found.p == pytest.approx(stats.ttest_rel(*table).pvalue)
    assert found.between_arms == pytest.approx(abs(np.diff(table.mean(axis=1))[0]) / 2**0.5)


def test_equal_arms_spread_as_far_as_luck_predicts():
    random = np.random.default_rng(0)
    found = spreads(random.normal(0, 0.01, size=(3000, 4)) + random.normal(0, 0.1, size=4))
    assert found.between_arms == pytest.approx(0.005, rel=0.05)
    assert found.by_luck == pytest.approx(0.005, rel=0.05)
