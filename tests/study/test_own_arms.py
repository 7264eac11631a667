"""Arms that a study defines, and which arm is whose control."""

import pytest

from stepwell.errors import FieldError
from stepwell.study.controls import families
from stepwell.study.expansion import expand
from stepwell.study.presets import presets
from stepwell.study.reading import orders_meant, read_design

NAIVE = {"like": "curriculum", "teacher": {"score": "miss"}}


def design(**document):
    return read_design({"name": "A study", "dataset": "pets", "seeds": [0]} | document)


def compared(**document):
    found = design(**document)
    return families(found, next(found.cells()))


def test_an_own_arm_is_the_run_of_its_settings_viewed_on_the_cells_levels(loaded):
    plain, naive = expand(design(arms=["curriculum"], arm={"naive": NAIVE}), loaded)
    (alone,) = expand(design(arms=["curriculum"], teacher={"score": "miss"}), loaded)
    assert naive.run == alone.run != plain.run
    assert naive.scoring == plain.scoring != alone.scoring


def test_an_ordered_arms_control_is_its_random_twin():
    root = {"curriculum": {"pacing": "root"}}
    own = {"root": {"like": "curriculum"} | root, "twin": {"like": "pacing"} | root, "naive": NAIVE}
    assert compared(arms=["baseline", "pacing", "keep-random", "keep-middle"], arm=own) == {
        "baseline": ["pacing", "keep-random", "twin"],
        "keep-random": ["keep-middle"],
        "twin": ["root"],
        "pacing": ["naive"],
    }


def test_scores_are_compared_with_the_confusion_aware_one():
    assert compared(**presets()["which-score"].document) == {
        "pacing": ["curriculum"],
        "curriculum": ["miss", "entropy", "el2n", "aum"],
    }


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"teacher": {"score": "miss"}}, "Say which arm it is like"),
        ({"like": "curiculum"}, "Did you mean “curriculum”"),
        ({"like": "pacing", "score": "miss"}, "Write “teacher.score”"),
        ({"like": "pacing", "student": {"lr": [1, 2]}}, "one value"),
        ({"like": "pacing", "student": {"epochs": 3}}, "at least 5 epochs"),
        ({"like": "pacing", "data": {"noise": 0.1}}, "All arms share their data"),
        ({"like": "pacing", "against": "mine"}, "not another arm"),
        ({"like": "curriculum", "teacher": {"kind": "probe", "score": "aum"}}, "trained here"),
    ],
)
def test_a_mistake_in_an_own_arm_is_reported_under_it(table, words, loaded):
    with pytest.raises(FieldError) as caught:
        expand(design(arm={"mine": table}), loaded)
    assert list(caught.value.fields) == ["arm.mine"]
    assert words in str(caught.value)


def test_words_stand_for_many_orders():
    every, twenty, five = (
        orders_meant(f"{n}-orders", [5]) for n in ("all", "20-random", "5-random")
    )
    assert len({*every}) == 120
    assert {*five} < {*twenty} < {*every}
    assert (len(twenty), len(design(arms=["12345", "paper-orders"]).arms)) == (20, 12)
