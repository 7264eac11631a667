"""A team's Stepwell whose workers share no folder, and the things that can befall it."""

import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count

from redis import Redis as RedisClient
from sqlalchemy import select

from stepwell.backend import launching, shelving
from stepwell.backend.store.tables import EpochRow, Job, Run
from tests.support.installation import TINY, Installation, clothes, descendants
from tests.support.programs import Redis, free_port, until

STUDY = {
    "arms": ["pacing", "curriculum"],
    "seeds": [0],
    "student": TINY["student"] | {"epochs": 20, "dropout": 0.3},
}
DATA = 200, 50
LEASE = 4


def numbers_of(stepwell, study):
    """All that its runs record but their times. A stored file's name is its content's hash."""
    columns = [c for c in EpochRow.__table__.columns if c.name not in ("run_id", "seconds")]
    found = []
    with stepwell.services.database.read() as session:
        for run in stepwell.study(study)["runs"]:
            rows = select(*columns).where(EpochRow.run_id == run["id"]).order_by(EpochRow.epoch)
            found += [
                session.execute(rows).all(),
                session.get_one(Run, run["id"]).job.result["predicted"],
            ]
    return found


class Lab:
    """Each method in FAULTS does its harm, and then puts right what an operator would."""

    def __init__(self, stepwell, postgres, redis, bucket):
        self.stepwell, self._postgres, self._redis, self._bucket = stepwell, postgres, redis, bucket
        self._homes, self._port = count(), free_port()
        self._workers, self._server = [self._start_worker() for _ in range(2)], self._start_server()

    def undergo(self, fault, after=3):
        """Do it once a run of a new study is `after` epochs in. Returns numbers and errors seen."""
        stepwell = self.stepwell
        self._study = study = stepwell.launch(**STUDY)
        until(lambda: self._busy(after) or stepwell.study(study)["state"] == "finished", pause=0.05)
        getattr(self, fault)()
        until(lambda: stepwell.study(study)["state"] not in ("running", "waiting"))
        errors = [each["error"] for each in stepwell.study(study)["progress"]["errors"]]
        launching.retry(stepwell.services, study)
        until(lambda: stepwell.study(study)["state"] not in ("running", "waiting"))
        numbers = numbers_of(stepwell, study)
        shelving.delete(stepwell.services, study)
        return numbers, errors

    def kill_worker(self):
        (worker := self._victim()).kill()
        self._workers[self._workers.index(worker)] = self._start_worker()

    def kill_child(self):
        for child in descendants(self._victim().pid):
            os.kill(child, signal.SIGKILL)

    def kill_server(self):
        self._server.kill()
        self._server.wait()
        self._server = self._start_server()
        assert self._status("GET", f"/studies/{self._study}") == 200

    def freeze_worker(self):
        pid = self._victim().pid
        frozen, held = [pid, *descendants(pid)], {j.id: j.attempt for j in self._running(pid)}
        for each in frozen:
            os.kill(each, signal.SIGSTOP)
        try:
            until(lambda: all(held.get(job.id) != job.attempt for job in self._running(pid)))
        finally:
            for each in frozen:
                os.kill(each, signal.SIGCONT)

    def lose_redis(self):
        RedisClient.from_url(self._redis.url).flushall()
        self._redis.stop()
        time.sleep(1)
        self._redis.start()

    def restart_postgres(self):
        self._postgres.stop()
        time.sleep(1)
        self._postgres.start()

    def fill_storage(self):
        """The workers' writes fail as on a full disk, until a run has failed or all have ended."""
        self._limit_files(1000)
        until(self._failed_or_ended)
        self._limit_files(resource.RLIM_INFINITY)

    def lose_storage(self):
        self._bucket.stop()
        try:
            until(self._failed_or_ended)
        finally:
            self._bucket.start()

    def cancel(self):
        assert self._status("POST", f"/api/studies/{self._study}/cancel") == 204

    def launch_twice(self):
        more = STUDY | {"seeds": [0, 1]}
        with ThreadPoolExecutor() as pool:
            twins = list(pool.map(lambda _: self.stepwell.launch(**more), range(2)))
        one, other = ([run["id"] for run in self.stepwell.study(twin)["runs"]] for twin in twins)
        assert one == other
        for twin in twins:
            shelving.delete(self.stepwell.services, twin)

    def _limit_files(self, size):
        """Not of the process that forks the jobs' own, whose next fork would inherit it."""
        for child in (pid for worker in self._workers for pid in descendants(worker.pid)[1:]):
            with suppress(ProcessLookupError):
                resource.prlimit(child, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def _failed_or_ended(self):
        progress = self.stepwell.study(self._study)["progress"]
        return progress["errors"] or progress["state"] == "finished"

    def _running(self, pid=None):
        with self.stepwell.services.database.read() as session:
            jobs = session.scalars(select(Job).where(Job.state == "running").order_by(Job.id)).all()
        return [job for job in jobs if pid in (None, int(job.worker.split("-")[-2]))]

    def _busy(self, after):
        return any(j.spec.get("role") == "student" and j.done >= after for j in self._running())

    def _victim(self):
        return max(self._workers, key=lambda worker: len(self._running(worker.pid)))

    def _start_worker(self):
        return self.stepwell.start_worker(home=self.stepwell.folder / f"home-{next(self._homes)}")

    def _start_server(self):
        server = self.stepwell.start("serve", "--workers", 0, "--port", self._port)
        server.stdout.readline()
        return server

    def _status(self, method, path):
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, path)
            return connection.getresponse().status


FAULTS = {
    "kill_worker": None,
    "kill_child": "The job's process was killed",
    "kill_server": None,
    "freeze_worker": None,
    "lose_redis": None,
    "restart_postgres": None,
    "fill_storage": "A file could not be read or written",
    "lose_storage": "the storage cannot be reached",
    "cancel": None,
    "launch_twice": None,
}
"""With the reason for which each may fail a run."""


@contextmanager
def lab_in(folder, postgres, bucket):
    """Yields the lab, and the numbers of an undisturbed study on a laptop."""
    with ExitStack() as stack:
        calm = stack.enter_context(closing(Installation(folder, home=folder / "calm")))
        redis = stack.enter_context(Redis())
        urls = {"database_url": postgres.new_database(), "storage_url": bucket.new_url()}
        quick = {"lease_seconds": LEASE, "checkpoint_seconds": 0.5, "broker_url": redis.url}
        stepwell = stack.enter_context(closing(Installation(folder, **urls, **quick)))
        for each in (stepwell, calm):
            each.add_dataset(arrays=clothes(*DATA))
        lab, study = Lab(stepwell, postgres, redis, bucket), calm.launch(**STUDY)
        calm.work_off()
        yield lab, numbers_of(calm, study)
