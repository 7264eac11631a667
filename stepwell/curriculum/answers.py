"""VQA's answers: their normalisation and their accuracy (Antol et al., ICCV 2015)."""

import re
from functools import lru_cache

import numpy as np

from stepwell.curriculum.types import Array, Ints

ANSWER_TYPES = ("Yes/No", "Number", "Other")
OFTEN_ENOUGH = 12
"""The usual vocabulary asks for 9, and a tenth of the training set is then held out."""
PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
NUMBERS = "zero one two three four five six seven eight nine ten"
AUXILIARIES = (
    "ai are ca could did does do had has have is might must need ought sha should was were"
)
# Those that are no other word without their apostrophes, so not "we'll" or "it's".
CONTRACTIONS = (
    *(f"{verb}n't" for verb in [*AUXILIARIES.split(), "wo", "would"]),
    *(f"{verb}'ve" for verb in ("could", "might", "must", "not", "should", "would")),
    *(f"{verb}n't've" for verb in ("could", "had", "might", "should", "would")),
    *(f"{who}'ve" for who in ("i", "they", "we", "what", "where", "who", "you")),
    *(f"{who}'s" for who in ("he", "how", "that", "there", "what", "when", "where", "who", "why")),
    *(f"{who}'d" for who in ("he", "how", "it", "there", "they", "where", "who", "you")),
    *(f"{who}'ll" for who in ("how", "it", "they", "what", "who", "why", "you")),
    *(f"{who}'re" for who in ("there", "they", "what", "why", "you")),
    *(f"some{who}'{end}" for who in ("body", "one") for end in ("d", "ll", "s")),
    *("i'm", "ma'am", "o'clock", "y'all", "'twas"),
)
REPLACED = {
    **{word: str(number) for number, word in enumerate(NUMBERS.split())},
    **{word.replace("'", ""): word for word in CONTRACTIONS},
    "none": "0",
    **dict.fromkeys(("a", "an", "the"), ""),
}


@lru_cache(maxsize=1 << 16)
def normalised(answer: str) -> str:
    """A sign that stands beside a space vanishes, as all do beside a grouped number like 1,000.

    Any other parts two words. An answer of which nothing would be left, such as "A", stays.
    """
    given = text = " ".join(answer.lower().split())
    grouped = re.search(r"\d,\d", given)
    for sign in PUNCTUATION:
        text = text.replace(
            sign, "" if grouped or f"{sign} " in given or f" {sign}" in given else " "
        )
    words = (REPLACED.get(word, word) for word in re.sub(r"\.(?!\d)", "", text).split())
    return " ".join(filter(None, words)) or given


def answer_type(answer: str) -> int:
    """Its index in ANSWER_TYPES, for data that does not say."""
    return 0 if answer in ("yes", "no") else 1 if re.fullmatch(r"\d+(\.\d+)?", answer) else 2


def answer_scores(answers: Ints) -> Array:
    """What giving each of a question's (N, K) answers would score. -1 pads a row, and scores 0.

    With n answers of which m match, it is the mean over leaving one out of min(matches / 3, 1), to
    a hundredth: for ten, 0.3, 0.6, 0.9 and then 1. With fewer than four, any match scores 1.
    """
    given = answers >= 0
    n = given.sum(axis=1, keepdims=True)
    m = np.stack([(answers == column[:, None]).sum(axis=1) for column in answers.T], axis=1)
    mean = (m * np.minimum(1, (m - 1) / 3) + (n - m) * np.minimum(1, m / 3)) / n
    return (np.where(n < 4, 1, mean.round(2)) * given).astype(np.float32)


def vocabulary(main_answers: Ints, least: int) -> Ints:
    """The answers that are the main one of at least `least` training questions."""
    return np.flatnonzero(np.bincount(main_answers) >= least)


def changed_priors(types: Ints, main_answers: Ints, share: float = 1 / 3) -> Array:
    """A mask of a test set in which each type has other answers than in training, as in VQA-CP.

    Questions are grouped by (type, answer). From the largest, a group goes to the test set if its
    type has less than `share` there so far. Then an answer that training has too seldom for a
    model to give it takes its groups back, from the smallest.
    """
    pairs, group, sizes = np.unique(
        np.stack([types, main_answers], axis=1), axis=0, return_inverse=True, return_counts=True
    )
    placed, trained = np.zeros((int(types.max()) + 1, 2)), np.zeros(int(main_answers.max()) + 1)
    tested, largest_first = np.zeros(len(pairs), dtype=bool), np.argsort(-sizes, kind="stable")
    for number in largest_first:
        kind, answer = pairs[number]
        tested[number] = placed[kind, 1] < share * placed[kind].sum()
        placed[kind, int(tested[number])] += sizes[number]
        trained[answer] += 0 if tested[number] else sizes[number]
    for number in largest_first[::-1]:
        if tested[number] and trained[answer := pairs[number, 1]] < OFTEN_ENOUGH:
            tested[number] = False
            trained[answer] += sizes[number]
    return np.asarray(tested[group.ravel()])
