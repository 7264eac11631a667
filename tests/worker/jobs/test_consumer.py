"""Real workers, and what happens when they or their jobs are ended."""

import os
import signal

import pytest

from stepwell.backend.runs.views import run_view
from stepwell.backend.studies import actions as study_actions
from tests.support.installation import TINY, Installation, alive, descendants
from tests.support.programs import until

LONG = {
    "arms": ["curriculum"],
    "seeds": [0],
    "student": TINY["student"] | {"epochs": 60, "dropout": 0.3, "augment": "crop-flip"},
}
ENDLESS = {"arms": ["baseline"], "student": TINY["student"] | {"epochs": 10_000}}


def numbers_of(stepwell, study):
    return stepwell.numbers(first_run(stepwell, study)["id"])


def first_run(stepwell, study):
    return stepwell.study(study)["runs"][0]


def log_of(stepwell, study):
    with stepwell.services.database.read() as session:
        run_id = first_run(stepwell, study)["id"]
        return run_view(session, stepwell.services.files, run_id, None)["log"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    stepwell = Installation(tmp_path_factory.mktemp("undisturbed"))
    stepwell.add_dataset()
    study = stepwell.launch(**LONG)
    stepwell.work_off()
    return numbers_of(stepwell, study)


def test_a_run_whose_process_and_then_worker_is_killed_ends_as_if_undisturbed(laptop, undisturbed):
    """On a team's servers, these are among the faults in tests/test_faults.py."""
    laptop.settings |= {"lease_seconds": 3, "checkpoint_seconds": 0}
    laptop.add_dataset()
    study, worker = laptop.launch(**LONG), laptop.start_worker()
    until(lambda: first_run(laptop, study)["done"] >= 5, pause=0.05)
    os.kill(descendants(worker.pid)[-1], signal.SIGKILL)
    until(lambda: (run := first_run(laptop, study))["done"] >= 15 or run["error"], pause=0.05)
    assert first_run(laptop, study)["error"] is None
    until(lambda: "Resuming after epoch" in log_of(laptop, study), pause=0.05)
    children = descendants(worker.pid)
    worker.kill()
    assert children
    until(lambda: not any(map(alive, children)))
    assert first_run(laptop, study)["state"] == "running"

    laptop.start_worker()
    until(lambda: laptop.study(study)["state"] == "finished")
    assert "Its worker vanished" in log_of(laptop, study)
    assert log_of(laptop, study).count("Resuming after epoch") == 2
    assert numbers_of(laptop, study) == undisturbed
    until(lambda: not laptop.services.files.listing("checkpoints"))


def test_a_worker_outlives_a_killed_job_a_cancel_and_a_nan_and_hands_back_its_last_job(laptop):
    laptop.add_dataset()
    worker = laptop.start_worker(checkpoint_seconds=10_000)

    killed = laptop.launch(**ENDLESS, seeds=[0])
    for start in (1, 2, 3):
        until(lambda n=start: log_of(laptop, killed).count("Training from the first") == n)
        os.kill(descendants(worker.pid)[-1], signal.SIGKILL)
    error = until(lambda: first_run(laptop, killed)["error"])
    assert "when memory runs out" in error and "started 3 times" in error

    diverging = TINY["student"] | {"lr": 1e30}
    diverged = laptop.launch(arms=["baseline"], seeds=[0], student=diverging)
    assert "NaN" in until(lambda: first_run(laptop, diverged)["error"])

    cancelled = laptop.launch(**ENDLESS, seeds=[1])
    until(lambda: first_run(laptop, cancelled)["done"])
    study_actions.cancel(laptop.services, cancelled)
    stopped_at = first_run(laptop, cancelled)["done"]

    last = laptop.launch(**ENDLESS, seeds=[2])
    until(lambda: first_run(laptop, last)["done"])
    assert first_run(laptop, cancelled)["state"] == "cancelled"
    assert first_run(laptop, cancelled)["done"] == stopped_at
    worker.terminate()
    assert worker.wait() == 0
    assert first_run(laptop, last)["state"] == "waiting"


def test_a_worker_without_the_device_that_it_is_told_to_use_says_so(laptop):
    end = laptop.run("worker", "--device", "cuda:99", check=False)
    assert end.returncode == 1
    assert end.stderr.startswith("Error: There is no device “cuda:99” here")
