"""A verdict at each stage, and the updates that it takes to reach an accuracy."""

import numpy as np
import pytest
from scipy import stats


def runs_of(api, arm):
    return [run for run in api("/studies/1")["runs"] if run["arm"] == arm]


def test_each_stage_has_its_paired_test(api):
    row = api("/studies/1/efficiency")["verdicts"][0]
    for stage, verdict in enumerate(row["stages"]):
        pair = (
            [run["stages"][stage]["accuracy"] for run in runs_of(api, row[side])]
            for side in ("arm", "against")
        )
        assert verdict["p"] == pytest.approx(stats.ttest_rel(*pair).pvalue)


def test_updates_to_reach_an_accuracy_need_every_seed_to_get_there(api):
    epochs = [api(f"/runs/{run['id']}")["epochs"] for run in runs_of(api, "baseline")]
    bests = sorted(max(epoch["accuracy"] for epoch in own) for own in epochs)
    first = [next(e["updates"] for e in own if e["accuracy"] >= bests[0]) for own in epochs]
    reached = api("/studies/1/efficiency", percent=100 * bests[0])["reaching"][0]
    assert reached["updates"] == pytest.approx(np.mean(first))
    missed = api("/studies/1/efficiency", percent=100 * bests[0] + 0.1)["reaching"][0]
    assert missed["updates"] is None and missed["reached"] < 3
