"""Orders that begin alike train their first stages once, and end as they would have apart."""

from contextlib import closing

import pytest
from sqlalchemy import select

from stepwell.backend.db.tables import Job
from stepwell.backend.queue.leases import claim
from stepwell.backend.studies import actions as study_actions
from tests.support.installation import TINY, Installation

ORDERS = ["12345", "12354", "13245", "21345"]
STUDENT = TINY["student"] | {"dropout": 0.2, "augment": "crop-flip", "lr_schedule": "stage-cosine"}
TEACHING = 2
"""The jobs before any student: the teacher and its scoring."""


def launch(stepwell, arms):
    return stepwell.launch(arms=arms, seeds=[0], student=STUDENT)


def numbers(stepwell, study):
    return {run["arm"]: stepwell.numbers(run["id"]) for run in stepwell.study(study)["runs"]}


def shared_epochs(stepwell):
    with stepwell.services.database.read() as session:
        return session.scalars(select(Job.shared_epochs).order_by(Job.id)).all()[TEACHING:]


@pytest.fixture(scope="module")
def apart(tmp_path_factory):
    with closing(Installation(tmp_path_factory.mktemp("apart"))) as stepwell:
        stepwell.add_dataset()
        studies = [launch(stepwell, [order]) for order in ORDERS]
        stepwell.work_off()
        assert shared_epochs(stepwell) == [0] * 4
        return {arm: own for study in studies for arm, own in numbers(stepwell, study).items()}


def test_shared_stages_are_trained_once_and_change_no_number(either, apart, monkeypatch):
    from stepwell.worker.jobs.recorder import Recorder

    either.add_dataset()
    study, trained, record = launch(either, ORDERS), [], Recorder.on_epoch_end
    either.work_off(most=TEACHING)
    monkeypatch.setattr(Recorder, "on_epoch_end", lambda *a: trained.append(record(*a)))
    either.work_off()
    assert shared_epochs(either) == [0, 3, 1, 0]
    assert len(trained) == 4 * 5 - 3 - 1
    assert numbers(either, study) == apart
    assert not either.services.files.listing("checkpoints")


def test_a_branch_waits_for_its_trunk_and_trains_alone_if_that_fails(laptop, apart):
    laptop.add_dataset()
    study = launch(laptop, ORDERS[:2])
    laptop.work_off(most=TEACHING)
    trunk = claim(laptop.services.database, "test", ["any"], 600)
    assert laptop.work_off() == 0
    trunk.fail("Its machine caught fire.")
    assert laptop.work_off() == 1
    study_actions.retry(laptop.services, study)
    laptop.work_off()
    assert numbers(laptop, study) == {order: apart[order] for order in ORDERS[:2]}


def test_a_branch_that_another_study_wants_outlives_its_cancelled_trunk(laptop, apart):
    laptop.add_dataset()
    both, one = launch(laptop, ORDERS[:2]), launch(laptop, ORDERS[1:2])
    study_actions.cancel(laptop.services, both)
    laptop.work_off()
    assert numbers(laptop, one) == {ORDERS[1]: apart[ORDERS[1]]}
