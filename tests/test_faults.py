"""Whatever befalls a study, it ends with the numbers of an undisturbed one."""

import pytest

from tests.support.faults import FAULTS, lab_in

TRIES = 3
"""On a busy machine, the runs may end before the fault reaches them."""


@pytest.fixture(scope="module")
def lab(tmp_path_factory, postgres, bucket):
    with lab_in(tmp_path_factory.mktemp("lab"), postgres, bucket) as found:
        yield found


@pytest.mark.parametrize(("fault", "reason"), FAULTS.items(), ids=FAULTS)
def test_a_study_carries_on_or_fails_clearly_and_succeeds_on_retry(lab, fault, reason):
    for _ in range(TRIES):
        numbers, errors, interrupted = lab[0].undergo(fault)
        assert numbers == lab[1]
        if interrupted:
            break
    assert interrupted
    assert bool(errors) == bool(reason)
    assert all(reason in error for error in errors)
