"""The queue's promises, on SQLite and on Postgres with Redis."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from stepwell.backend.admin.workers import workers_view
from stepwell.backend.db.tables import EpochRow, Job, Run
from stepwell.backend.queue.leases import LeaseLostError, claim
from stepwell.backend.queue.queries import report_alive
from stepwell.backend.queue.sweeper import MAX_EXPIRED_LEASES, Sweeper, recover, wake
from stepwell.backend.scoring import actions as scoring_actions
from stepwell.backend.studies import actions as study_actions
from tests.support.installation import TINY
from tests.support.programs import until

LAPSED = -1


@pytest.fixture
def stepwell(either):
    either.add_dataset()
    return either


def take(stepwell, seconds=60, queues=("any",)):
    return claim(stepwell.services.database, "worker", queues, seconds)


def job(stepwell, lease):
    with stepwell.services.database.read() as session:
        return session.get_one(Job, lease.job_id)


def count(stepwell, table):
    with stepwell.services.database.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def announce(stepwell, name):
    with stepwell.services.database.write() as session:
        report_alive(session, name, {}, ["any"], 60)


def test_workers_that_claim_together_get_each_job_once(stepwell):
    stepwell.launch(arms=["baseline"], seeds=list(range(30)))
    with ThreadPoolExecutor(6) as pool:
        hauls = pool.map(lambda _: list(iter(lambda: take(stepwell), None)), range(6))
        claimed = [lease.job_id for haul in hauls for lease in haul]
    assert len(claimed) == len(set(claimed)) == 30 + 1


def test_an_ordered_arm_waits_for_its_scoring_which_waits_for_its_teacher(stepwell):
    stepwell.launch(arms=["curriculum"], seeds=[0])
    seen = []
    while lease := take(stepwell):
        assert take(stepwell) is None
        seen.append(job(stepwell, lease).spec.get("role", "scoring"))
        lease.finish({})
    assert seen == ["teacher", "scoring", "student"]


def test_a_stalled_worker_changes_nothing_when_it_wakes(stepwell):
    stepwell.launch(arms=["curriculum"], seeds=[0])
    stalled = take(stepwell, LAPSED)
    recover(stepwell.services.database)
    fresh = take(stepwell)
    assert (fresh.job_id, fresh.attempt) == (stalled.job_id, stalled.attempt + 1)
    writes = [lambda: stalled.renew(60), lambda: stalled.finish({"a": 1}), stalled.release]
    for write in [*writes, lambda: stalled.fail("late"), lambda: stalled.update(done=9)]:
        with pytest.raises(LeaseLostError):
            write()
    now = job(stepwell, fresh)
    assert (now.state, now.result, now.error, now.done) == ("running", {}, None, 0)


def test_a_held_lease_is_left_alone(stepwell):
    stepwell.launch(arms=["curriculum"], seeds=[0])
    lease = take(stepwell, LAPSED)
    lease.renew(60)
    recover(stepwell.services.database)
    assert job(stepwell, lease).state == "running"


def test_a_job_that_keeps_losing_its_worker_fails_and_so_does_all_that_needs_it(stepwell):
    study = stepwell.launch(arms=["curriculum"], seeds=[0])
    for _ in range(MAX_EXPIRED_LEASES):
        assert take(stepwell, LAPSED)
        recover(stepwell.services.database)
    found = stepwell.study(study)
    assert found["state"] == "failed"
    assert found["runs"][0]["error"].startswith("An earlier step failed. Its worker vanished 3")

    study_actions.retry(stepwell.services, study)
    stepwell.work_off()
    assert stepwell.study(study)["state"] == "finished"


def test_cancelling_touches_only_what_no_other_study_needs(stepwell):
    first = stepwell.launch(arms=["baseline", "pacing"], seeds=[0])
    second = stepwell.launch(arms=["baseline"], seeds=[0])
    study_actions.cancel(stepwell.services, first)
    stepwell.work_off()
    cancelled = stepwell.study(first)
    assert cancelled["state"] == "cancelled"
    assert [run["state"] for run in cancelled["runs"]] == ["finished", "cancelled"]
    assert stepwell.study(second)["state"] == "finished"


def test_cancelling_a_scoring_spares_a_teacher_that_another_scoring_needs(stepwell):
    ids = [
        scoring_actions.score(stepwell.services, 1, TINY["teacher"], {"bins": n}) for n in (3, 4)
    ]
    scoring_actions.cancel(stepwell.services, 1, ids[0])
    teacher = take(stepwell)
    assert job(stepwell, teacher).spec["role"] == "teacher"
    scoring_actions.cancel(stepwell.services, 1, ids[1])
    assert job(stepwell, teacher).state == "cancelled"


def test_studies_that_are_launched_together_share_their_runs(stepwell):
    with ThreadPoolExecutor(4) as pool:
        studies = list(pool.map(lambda n: stepwell.launch(name=f"Study {n}"), range(4)))
    assert len(set(studies)) == 4
    assert count(stepwell, Run) == 4 * 2 + 1


def test_a_finished_run_is_reused_and_added_seeds_run_only_what_is_missing(stepwell):
    stepwell.launch(arms=["baseline"], seeds=[0])
    assert stepwell.work_off() == 3
    again = stepwell.launch(name="Another name", arms=["baseline"], seeds=[0])
    assert (stepwell.work_off(), stepwell.study(again)["state"]) == (0, "finished")
    study_actions.add_seeds(stepwell.services, again, 1)
    assert stepwell.work_off() == 1
    runs = stepwell.study(again)["runs"]
    assert [(run["seed"], run["reused"]) for run in runs] == [(0, True), (1, False)]
    assert count(stepwell, EpochRow) == 4 + 5 + 5


def test_a_small_study_is_not_stuck_behind_a_large_one(stepwell):
    stepwell.launch(arms=["baseline"], seeds=list(range(100, 200)))
    for _ in range(5):
        take(stepwell).finish({})
    stepwell.launch(arms=["baseline"], seeds=[0, 1])
    seeds = [job(stepwell, take(stepwell)).spec.get("seed") for _ in range(6)]
    assert {0, 1} < set(seeds)


def test_a_job_that_asks_for_a_gpu_waits_for_one_and_says_so(stepwell):
    stepwell.launch(arms=["baseline"], seeds=[0], needs_gpu=True)
    announce(stepwell, "cpu")
    assert take(stepwell) is None
    with stepwell.services.database.read() as session:
        reasons = {row["reason"] for row in workers_view(session, {})["queue"]}
    assert reasons == {"It needs a GPU, and no worker has one.", "It needs the result of: teacher."}
    assert take(stepwell, queues=["any", "gpu"])


def test_sweeps_keep_one_message_for_each_idle_worker(stepwell):
    stepwell.launch()
    announce(stepwell, "one")
    announce(stepwell, "two")
    for _ in range(5):
        wake(stepwell.services)
    with stepwell.services.broker.app.connection_for_write() as connection:
        assert connection.default_channel.queue_declare("any").message_count == 2


def test_a_launch_succeeds_while_the_broker_is_down_and_runs_when_it_is_back(team, redis):
    team.add_dataset()
    team.start_worker()
    until(lambda: _workers(team))
    redis.stop()
    with Sweeper(team.services) as sweeper:
        study = team.launch(arms=["baseline"], seeds=[0])
        until(lambda: "broker" in sweeper.errors)
        assert team.study(study)["state"] == "waiting"
        redis.start()
        until(lambda: team.study(study)["state"] == "finished")


def _workers(stepwell):
    with stepwell.services.database.read() as session:
        return workers_view(session, {})["workers"]
