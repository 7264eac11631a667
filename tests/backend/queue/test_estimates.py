import pytest

from stepwell.backend.db.tables import Run
from stepwell.backend.queue.estimates import PendingJob, TimeEstimator
from stepwell.backend.queue.queries import report_alive

CPU = {"device": "cpu", "device_name": "any", "threads": 1}


def seconds(stepwell, workers, tasks):
    with stepwell.services.database.write() as session:
        for number, environment in enumerate(workers):
            report_alive(session, str(number), environment, ["any"], 60)
        return TimeEstimator(session).seconds(tasks)


def test_workers_share_the_work_but_a_job_still_waits_for_what_it_needs(laptop):
    tasks = [
        PendingJob("teacher", {}, 10, []),
        PendingJob("arm", {}, 4, ["teacher"]),
        PendingJob("base", {}, 6, []),
    ]
    assert seconds(laptop, [], tasks) is None
    assert seconds(laptop, [CPU], tasks) == 20
    assert seconds(laptop, [CPU, CPU], tasks) == 14


def test_a_workers_own_timing_scales_the_guess(laptop):
    assert seconds(laptop, [CPU | {"slowness": 2.5}], [PendingJob("run", {}, 10, [])]) == 25


def test_timed_runs_take_the_place_of_the_guess(laptop):
    laptop.add_dataset()
    laptop.launch(arms=["curriculum"], seeds=[0])
    laptop.work_off(most=1)
    with laptop.services.database.read() as session:
        run = session.get_one(Run, 1)
    again, worker = (
        PendingJob("again", run.job.spec, run.job.cost, []),
        run.environment | {"slowness": 9},
    )
    assert seconds(laptop, [worker], [again]) == pytest.approx(run.job.ended - run.job.started)
