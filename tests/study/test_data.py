"""What a study's [data] does to the training split, and to nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from stepwell.study.data import derive
from stepwell.study.design import Cell
from stepwell.study.published import CIFAR10, published
from stepwell.study.settings import Curriculum, Data, Student, Teacher


def test_validation_samples_leave_first_and_only_training_labels_become_wrong(loaded):
    derived = derive(loaded, Data(validation=0.1, noise=0.2, imbalance=10))
    stored, snapshot = derived.unsaved, derived.snapshot
    train, validation = (stored[snapshot.splits[split]] for split in ("train", "validation"))
    wrong = np.flatnonzero(stored[snapshot.labels] != np.arange(1200) % 10)
    assert np.bincount(validation % 10).tolist() == [10] * 10
    assert not {*train} & {*validation}
    assert sorted(np.bincount(train % 10))[::9] == [9, 90]
    assert {*wrong} < {*train} and len(wrong) == round(0.2 * len(train))
    assert (snapshot.inputs, snapshot.splits["test"]) == ("pixels", "test ids")


def test_uploaded_scores_are_cut_down_to_the_samples_that_are_left(loaded):
    derived = derive(loaded, Data(validation=0.3))
    scores = derived.unsaved[derived.upload("my scores")["scores"]["train"]]
    assert scores.tolist() == derived.unsaved[derived.snapshot.splits["train"]].tolist()


def test_the_seed_matters_only_where_something_is_drawn(loaded):
    assert derive(loaded, Data(seed=4)) is loaded
    one, other = (derive(loaded, Data(noise=0.1, seed=seed)).snapshot.key for seed in (0, 1))
    assert one != other


def test_published_figures_stand_only_beside_the_papers_data_and_settings():
    cell = Cell({}, Teacher(), Student(model="vgg16", lr_schedule="stage-cosine"), Curriculum())
    assert published(CIFAR10, cell).items() >= {"baseline": 0.8948, "34512": 0.8629}.items()
    assert not published("other data", cell)
    for section, change in [
        ("student", {"epochs": 10}),
        ("teacher", {"score": "miss"}),
        ("curriculum", {"budget": "steps"}),
        ("data", {"validation": 0.1}),
    ]:
        changed = replace(cell, **{section: replace(getattr(cell, section), **change)})
        assert not published(CIFAR10, changed)


@pytest.fixture
def reviewed(loaded):
    """A review has excluded the first 50 of 1,000 training samples."""
    stored = {"labels": loaded.load("labels"), "train ids": np.arange(1000)}
    stored["left"] = np.arange(50, 1000)
    before = replace(loaded, load=stored.__getitem__)
    splits, sizes = {"train": "left", "test": "test ids"}, {"train": 950, "test": 200}
    snapshot = replace(loaded.snapshot, splits=splits, sizes=sizes)
    labels = loaded.labels | {"train": loaded.labels["train"][50:]}
    return replace(before, snapshot=snapshot, labels=labels, before=before)


@pytest.mark.parametrize(
    "data",
    [Data(share=0.1), Data(validation=0.4), Data(imbalance=50), Data(share=0.5, validation=0.2)],
)
def test_the_samples_that_a_review_excluded_are_thinned_out_like_the_others(reviewed, data):
    derived = derive(reviewed, data)
    now, before = ({*each.members("train").tolist()} for each in (derived, derived.before))
    assert now < before and max(before - now) < 50
    assert len(before - now) == pytest.approx(50 * len(now) / 950, abs=0.5)
    shares = np.bincount(derived.labels["train"]) / 95
    taken = np.bincount([sample % 10 for sample in before - now], minlength=10)
    assert taken == pytest.approx(5 * shares, abs=1)


def test_they_get_the_same_share_of_wrong_labels(reviewed):
    derived = derive(reviewed, Data(noise=0.2))
    before = derived.before.labels["train"]
    assert (before[:50] != np.arange(50) % 10).sum() == 10
    assert before[50:].tolist() == derived.labels["train"].tolist()
