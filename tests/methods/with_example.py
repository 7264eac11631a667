"""Tests that `test_example.py` runs on a copy of the package with the example registered."""

import numpy as np
import pytest

from stepwell import CurriculumSampler, InputError
from stepwell.errors import FieldError
from stepwell.study.reading import read_design


def test_the_example_skips_the_lowest_losses_for_one_epoch():
    sampler = CurriculumSampler(np.zeros(10), 5, arm="skip-learned", options={"share": 0.3})
    for epoch, expected in enumerate([range(10), range(3, 10), [0, 1, 2, 6, 7, 8, 9]]):
        sampler.set_epoch(epoch)
        drawn = list(sampler)
        assert sorted(drawn) == list(expected)
        sampler.observe(np.array(drawn, float), drawn)
    with pytest.raises(InputError, match="Call observe"):
        sampler.set_epoch(4)


def test_the_examples_option_is_checked_and_makes_a_grid():
    study = {"name": "n", "dataset": "d", "arms": ["skip-learned"]}
    cells = read_design(study | {"skip-learned": {"share": [0.1, 0.2]}}).cells()
    assert [cell.options["skip-learned"].share for cell in cells] == [0.1, 0.2]
    with pytest.raises(FieldError, match=r"skip-learned\.share: .* less than or equal to 0\.5"):
        read_design(study | {"skip-learned": {"share": 0.9}})


def test_a_study_of_the_example_runs_to_its_verdict(laptop):
    laptop.add_dataset()
    half = {"like": "skip-learned", "skip-learned.share": 0.5}
    arms = {"arms": ["baseline", "skip-learned"], "arm": {"half": half}}
    study_id = laptop.launch(**arms, seeds=[0])
    laptop.work_off()
    study = laptop.study(study_id)
    samples = {run["arm"]: [stage["samples"] for stage in run["stages"]] for run in study["runs"]}
    assert samples["skip-learned"] == [300, 225, 225, 225, 225]
    assert samples["half"] == [300, 150, 150, 150, 150]
    assert {(v["arm"], v["against"]) for v in study["verdicts"]} == {
        ("skip-learned", "baseline"),
        ("half", "baseline"),
    }
