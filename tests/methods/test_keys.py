"""What release 0.1.0 stored keeps its meaning. The expected values were made by that release."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from stepwell.arrays.snapshot import Snapshot
from stepwell.study.data import LoadedDataset
from stepwell.study.expansion import expand
from stepwell.study.plans import Plan
from stepwell.study.reading import read_design
from tests.methods.pickle_samplers import PICKLED_IN, carry_on, samplers

OTHER_SETTINGS = {
    "curriculum": {"balance": "class", "budget": "steps", "pacing": "root", "keep": 0.3},
    "student": {"lr_schedule": "stage-cosine"},
    "teacher": {"folds": 2, "fraction": 0.5},
}
KEYS = {
    "baseline": ("cbd8064c286a", "bfe36032cfa3"),
    "pacing": ("ac224a67a46b", "ae359d62842a"),
    "curriculum": ("679ba776dca2", "dd1c3e532b87"),
    "anti-curriculum": ("f2e8f558701c", "ea7171ffcd5a"),
    "12345": ("679ba776dca2", "dd1c3e532b87"),
    "21534": ("b50fd5612b3a", "6677562bddb5"),
    "keep-random": ("f329c63ca7ba", "4a9e118cab8a"),
    "keep-easiest": ("23c577a39c38", "e378189c9b99"),
    "keep-middle": ("b31d44217b47", "10be3b0322d7"),
    "keep-hardest": ("79a9f3237af8", "ff1a31ea67fa"),
    "before-review": ("23e097da8c64", "de2682e0296f"),
}
GROUPS = {"groups": "a, b | c | d"}
OTHER_TASKS = {"batches": "one-task", "cost": "absolute", "histogram_bins": 7, "pace_by": "samples"}
TASK_KEYS = {
    "baseline": ("ea03ea9c508f", "ea03ea9c508f"),
    "random-tasks": ("ea9d0b2fb36d", "405c80a4e3d9"),
    "dynamic": ("ae33a836845a", "c07567746e14"),
    "dynamic-forward": ("972d50661ccb", "acf6e8af2347"),
    "mean-loss": ("b77bad3d1af4", "78cedf684f6e"),
    "fixed": ("70e081d8e98d", "38d23e2b2790"),
    "312": ("ae4f42dc5cd4", "f2e76bdb337a"),
}


def dataset(labels, before=None):
    splits, sizes = {"train": "train ids", "test": "test ids"}, {"train": 100, "test": 40}
    snapshot = Snapshot("pixels", labels, splits, sizes, [8, 8, 3], 4)
    by_split = {split: np.arange(size) % 4 for split, size in sizes.items()}
    return LoadedDataset(snapshot, by_split, before=before, classes=list("abcd"))


def run_of(arm, **settings):
    design = read_design({"name": "n", "dataset": "d", "seeds": [0], "arms": [arm]} | settings)
    return expand(design, dataset("labels", dataset("old labels")))[0].run


@pytest.mark.parametrize("arm", KEYS)
def test_an_arm_keeps_its_keys(arm):
    assert (run_of(arm).key[:12], run_of(arm, **OTHER_SETTINGS).key[:12]) == KEYS[arm]


@pytest.mark.parametrize("arm", TASK_KEYS)
def test_a_task_arm_keeps_its_keys(arm):
    other = run_of(arm, tasks=GROUPS | OTHER_TASKS, curriculum={"budget": "steps"})
    assert (run_of(arm, tasks=GROUPS).key[:12], other.key[:12]) == TASK_KEYS[arm]


def test_a_logged_run_keeps_its_spec():
    spec = {"role": "student", "seed": 0, "recipe": {"epochs": 7}, "logged": True}
    assert run_of("logged", student={"epochs": 7, "lr": 1}).spec == spec


def test_the_spec_of_an_unknown_method_is_not_taken_for_the_baseline():
    with pytest.raises(TypeError, match="from-the-future"):
        Plan.from_json(run_of("baseline").spec | {"from-the-future": {}})


def test_samplers_and_their_states_carry_on_as_in_the_release():
    saved = pickle.loads(Path(__file__).with_name("samplers-0.1.0.pickle").read_bytes())
    fresh = dict(samplers())
    assert saved.keys() == fresh.keys()
    for name, (pickled, state, expected) in saved.items():
        fresh[name].load_state_dict(state)
        for sampler in (pickle.loads(pickled), fresh[name]):
            assert sampler.state_dict()["curriculum"] == state["curriculum"], name
            assert carry_on(sampler, PICKLED_IN, sampler.epochs) == expected, name
