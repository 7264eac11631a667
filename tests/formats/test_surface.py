"""What a release has offered keeps working. Adding to it is fine."""

from pathlib import Path

import pytest

from tests.formats.surface import incompatible, signature, surface

RECORDS = sorted(Path(__file__).parent.glob("*/surface.txt"))


@pytest.mark.parametrize("record", RECORDS or [Path("missing")], ids=lambda path: path.parent.name)
def test_nothing_that_was_released_is_gone_or_asks_for_more(record, laptop):
    then = {*record.read_text(encoding="utf-8").splitlines()}
    assert incompatible(then, surface(record.with_name("home.zip"), laptop)) == []


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, c=2, *, d=3: None, False),
        (lambda a=0, b=1: None, False),
        (lambda a: None, True),
        (lambda a, b: None, True),
        (lambda a, b=2: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, c=2, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
    ],
)
def test_only_an_incompatible_change_counts(changed, breaks):
    then = {*signature("f", lambda a, b=1: None)}
    assert bool(incompatible(then, {*signature("f", changed)})) == breaks
