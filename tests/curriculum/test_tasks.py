import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.curriculum import tasks
from stepwell.curriculum.streams import Streams
from stepwell.curriculum.task_pacing import TaskPaced, TaskRules

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
COUNTS = st.lists(st.integers(0, 50), min_size=8, max_size=8).filter(any).map(np.array)


def paced(labels, equal_updates=False, **rules):
    rules = TaskRules(**{"ranking": "transport", "min_task_size": 0} | rules)
    return TaskPaced(labels, rules, 35, 16, equal_updates, Streams("student", 0))


def test_the_reference_costs():
    before, after = np.array([[0.5, 0.5, 0, 0]]), np.array([[0, 0.25, 0.25, 0.5]])
    costs = [tasks.transport_costs(before, after, np.arange(4.0), power)[0] for power in (2, 1)]
    assert costs == pytest.approx([3.25, 1.75])


@seeded
@given(st.lists(st.tuples(COUNTS, COUNTS), min_size=1, max_size=4), st.sampled_from([1, 2]))
def test_the_cost_is_that_of_the_exact_solver(pairs, power):
    positions = np.linspace(0.3, 7, 8)
    ground = np.abs(positions[:, None] - positions) ** power
    expected = [ot.emd2(a / a.sum(), b / b.sum(), ground) for a, b in pairs]
    found = tasks.transport_costs(*map(np.array, zip(*pairs, strict=True)), positions, power)
    assert found == pytest.approx(expected, abs=1e-9)


def test_histograms_share_one_grid_and_are_numpys():
    losses, of = np.random.default_rng(0).gamma(2, size=(5, 300)), np.arange(300) % 3
    counts, edges = tasks.histograms(losses, of, 3, 100)
    assert (edges[0], edges[-1]) == (losses.min(), losses.max())
    assert counts[2, 1].tolist() == np.histogram(losses[2, of == 1], edges)[0].tolist()


def test_difficulty_weighs_the_later_movements_more_in_units_of_loss():
    counts = np.eye(11, dtype=int)[[0, 1, 3, 6, 10]][:, None]
    expected = 0.1 * 0.5**2 + 0.1 * 1**2 + 0.3 * 1.5**2 + 0.5 * 2**2
    assert tasks.difficulty(counts, np.arange(12) / 2) == pytest.approx([expected])
    assert tasks.window(2) == pytest.approx([0.2, 0.8])
    assert tasks.difficulty(*tasks.histograms(np.ones((5, 4)), np.zeros(4, int), 1, 9)) == [0]


@pytest.mark.parametrize("means_differ", [True, False])
def test_tasks_rank_by_their_planted_movement_even_with_equal_mean_losses(means_differ):
    labels, speeds = np.repeat(np.arange(4), 200), np.array([0.2, 0.8, 0.0, 0.5])
    # With equal means, half of a task's samples rise as the other half fall.
    signs = np.ones(800) if means_differ else np.resize([1, -1], 800)
    arms = {name: paced(labels, easiest_first=name) for name in (False, True)}
    for epoch in range(5):
        measured = [arm.observe(epoch, 5 + epoch * signs * speeds[labels]) for arm in arms.values()]
    assert arms[False].state["ranking"].tolist() == [1, 3, 0, 2]
    assert arms[True].state["ranking"].tolist() == [2, 0, 3, 1]
    assert (np.ptp(measured[0].mean_loss) > 1e-5) == means_differ


def test_mean_loss_ranks_by_the_last_epoch_alone():
    arm = paced(np.arange(3), ranking="mean-loss")
    for epoch in range(5):
        arm.observe(epoch, np.array([2, 3, 1] if epoch == 4 else [9, 0, 5]))
    assert arm.state["ranking"].tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("pacing", "counts"),
    [("incremental", [7, 20, 33, 46, 59, 65]), ("decremental", [65, 53, 40, 27, 14, 1])],
)
def test_stages_hold_the_papers_numbers_of_65_tasks(pacing, counts):
    arm = paced(np.arange(650) % 65, ranking="random", pacing=pacing)
    assert [len(arm.in_use(epoch)) for epoch in range(35)] == np.repeat([65, *counts], 5).tolist()
    assert arm.in_use(10)[:7].tolist() != arm.in_use(5)[:7].tolist()


@seeded
@given(st.lists(st.integers(1, 99), min_size=1), st.integers(0, 100))
def test_paced_by_samples_a_stage_has_the_fewest_tasks_that_hold_its_share(sizes, percent):
    taken = tasks.tasks_taken(np.array(sizes), percent / 100, "samples")
    assert 100 * sum(sizes[:taken]) >= percent * sum(sizes)
    assert taken == 1 or 100 * sum(sizes[: taken - 1]) < percent * sum(sizes)


def test_small_tasks_are_pooled_into_the_last():
    assert tasks.pooled(np.array([49, 50, 0, 3, 80]), 50).tolist() == [2, 0, 2, 2, 1]
    assert tasks.pooled(np.array([5, 0, 7]), 0).tolist() == [0, -1, 1]


def test_batches_of_one_task_come_in_ranked_order():
    labels = np.repeat(np.arange(5), [40, 17, 33, 5, 64])
    arm = paced(labels, ranking="random", batches="one-task")
    batches, in_use = arm.segments(17), arm.in_use(17).tolist()
    expected = [{task} for task in in_use for _ in range([3, 2, 3, 1, 4][task])]
    assert [{*labels[batch]} for batch in batches] == expected
    assert sorted(np.concatenate(batches)) == np.flatnonzero(np.isin(labels, in_use)).tolist()


def test_equal_updates_in_batches_of_one_task_starve_no_task():
    labels = np.repeat(np.arange(5), 17)
    arm = paced(labels, True, ranking="groups", groups=((4, 3), (2, 1, 0)), batches="one-task")
    assert {len(arm.segments(epoch)) for epoch in range(35)} == {6}
    seen = np.concatenate([batch for epoch in range(17, 35) for batch in arm.segments(epoch)])
    assert {*seen} == {*range(85)}
