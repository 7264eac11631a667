from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.curriculum.answers import answer_scores, changed_priors, normalised
from stepwell.curriculum.question_types import (
    NO_TYPE,
    PREFIXES,
    found_prefixes,
    group_of,
    type_by_prefix,
    words_of,
)

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ("The  Dog.", "dog"),
        ("Two", "2"),
        ("none", "0"),
        ("1,000", "1000"),
        ("3.5", "3.5"),
        ("t-shirt", "t shirt"),
        ("garbage_bin, an oven", "garbage bin oven"),
        ("dont know!", "don't know"),
        ("10:30", "10:30"),
        ("well", "well"),
        ("A", "a"),
    ],
)
def test_an_answer_is_normalised(given_as, expected):
    assert normalised(given_as) == expected


@seeded
@given(st.lists(st.integers(0, 4), min_size=10, max_size=10))
def test_a_score_is_the_mean_over_leaving_one_answer_out(answers):
    expected = [
        np.mean([min(1, np.delete(answers, out).tolist().count(answer) / 3) for out in range(10)])
        for answer in answers
    ]
    assert answer_scores(np.array([answers]))[0] == pytest.approx(expected)


def test_one_answer_is_an_exact_match():
    assert answer_scores(np.array([[7, -1, -1]])).tolist() == [[1, 0, 0]]


def test_the_65_types_fall_into_the_papers_groups():
    assert Counter(map(group_of, [*PREFIXES, NO_TYPE])) == {0: 32, 1: 29, 2: 1, 3: 3}


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What color is the dog?", "what color is the"),
        ("What colors are there?", "what"),
        ("Island or mainland?", NO_TYPE),
        ("What's that?", "what"),
    ],
)
def test_the_longest_prefix_of_whole_words_is_the_type(question, expected):
    assert type_by_prefix(words_of(question)) == expected


def test_prefixes_are_found_in_any_language():
    asked = [
        "Wie viele Hunde?",
        "Wie viele Katzen?",
        "Ist das ein Hund?",
        "Ist das ein Tier?",
        "Wo?",
    ]
    assert found_prefixes(list(map(words_of, asked))) == {"wie viele", "ist das ein"}


@seeded
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=200))
def test_changed_priors_test_a_type_only_on_answers_that_other_types_trained(pairs):
    pairs *= 5
    tested = changed_priors(*np.array(pairs).T)
    train, test = ({p for p, t in zip(pairs, tested, strict=True) if t == side} for side in (0, 1))
    assert not train & test
    assert {answer for _, answer in test} <= {answer for _, answer in train}
    assert {kind for kind, _ in pairs} == {kind for kind, _ in train}


def test_the_largest_type_changes_its_priors_too():
    counts = {(0, 1): 500, (0, 2): 400, (0, 3): 5, (1, 1): 30, (1, 2): 20}
    pairs = np.repeat(list(counts), list(counts.values()), axis=0)
    assert {*map(tuple, pairs[changed_priors(*pairs.T)])} == {(0, 2)}
