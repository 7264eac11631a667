"""A question's type, which is its task, and the four groups of types."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

NO_TYPE = "none of the above"
_PREFIXES = (
    "are, are the, are there, are there any, are these, are they, can you, could, do, do you, "
    "does the, does this, has, how, how many, how many people are, how many people are in, is, "
    "is he, is it, is that a, is the, is the man, is the person, is the woman, is there, "
    "is there a, is this, is this a, is this an, is this person, was, what, what animal is, "
    "what are, what are the, what brand, what color, what color are the, what color is, "
    "what color is the, what does the, what is, what is in the, what is on the, what is the, "
    "what is the color of the, what is the man, what is the name, what is the person, "
    "what is the woman, what is this, what kind of, what number is, what room is, what sport is, "
    "what time, what type of, where are the, where is the, which, who is, why, why is the"
)
PREFIXES = frozenset(_PREFIXES.split(", "))
"""With NO_TYPE, the 65 types of VQA (Antol et al., ICCV 2015)."""
LONGEST_PREFIX = 6
GROUPS = ("Wh-", "Binary", "Other", "Number")
COMMON = 0.01


def words_of(question: str) -> list[str]:
    return re.findall(r"'s\b|\w+", question.lower().replace("’", "'"))


def type_by_prefix(words: Sequence[str], prefixes: Collection[str] = PREFIXES) -> str:
    """The longest prefix that matches in whole words."""
    starts = (" ".join(words[:length]) for length in range(LONGEST_PREFIX, 0, -1))
    return next((start for start in starts if start in prefixes), NO_TYPE)


def found_prefixes(questions: Sequence[Sequence[str]]) -> set[str]:
    """Openings of three, two or one words that 1% of the questions have, and no longer one."""
    least, found = max(2, COMMON * len(questions)), set[str]()
    for length in (3, 2, 1):
        left = (words for words in questions if type_by_prefix(words, found) == NO_TYPE)
        counts = Counter(" ".join(words[:length]) for words in left if len(words) >= length)
        found |= {start for start, count in counts.items() if count >= least}
    return found


def group_of(question_type: str) -> int:
    """Its index in GROUPS."""
    name = question_type.lower()
    if name.startswith("wh"):
        return 0
    return 3 if name.startswith("how many") else 2 if name == NO_TYPE else 1
