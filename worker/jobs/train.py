"""The job that trains a teacher or a student, recording each epoch."""

import json
import time
from dataclasses import replace

import numpy as np

from stepwell.arrays.growing import GrowingArray
from stepwell.arrays.snapshot import Snapshot
from stepwell.backend.jobs.leases import logged
from stepwell.backend.store.runs import restart_from, run_of_job
from stepwell.backend.store.tables import EpochRow, Json
from stepwell.curriculum.types import Array
from stepwell.study.plans import Plan
from stepwell.worker.jobs.assignment import Assignment
from stepwell.worker.training.assembly import assemble
from stepwell.worker.training.checkpoint import save_weights
from stepwell.worker.training.joints import Epoch
from stepwell.worker.training.watching import Watcher

CHECKPOINT_SHARE = 0.05
"""At most this share of a run's time goes into writing checkpoints."""


def train(work: Assignment) -> None:
    files, plan = work.services.files, Plan.from_json(work.job.spec)
    snapshot, splits = work.open_data()
    saved = work.job.checkpoint
    # Sums over threads round differently, so a run keeps the thread count that it began with.
    hardware = replace(work.hardware, threads=saved.get("threads", work.hardware.threads))
    done = saved.get("epoch", 0)

    line = f"Resuming after epoch {done}." if done else "Training from the first epoch."
    with work.lease.fenced(done=done, total=plan.recipe.epochs, log=logged(line)) as session:
        run = run_of_job(session, work.job.id)
        environment = _joined(run.environment, hardware.describe()) if done else hardware.describe()
        restart_from(session, run.id, done, environment)

    ranks = files.load(work.needs[0].result["columns"]["train"]["rank"]) if work.needs else None
    training = assemble(plan, splits, snapshot.class_count, hardware, ranks)
    watcher = Watcher(plan, splits) if plan.role == "teacher" else None
    recorder = Recorder(work, run.id, plan, hardware.threads, snapshot, watcher)
    training.run(recorder, files.local(saved["file"]) if done else None)

    notes = {"model": plan.recipe.model, "plan": json.dumps(plan.to_json())}
    with files.scratch() as folder:
        state = training.problem.model.state_dict()
        save_weights(folder / "w.safetensors", state, notes | training.problem.notes)
        weights = files.put(folder / "w.safetensors")
    work.lease.finish(recorder.result | {"weights": weights})
    files.remove(f"checkpoints/{work.job.key}")


def _joined(before: Json, now: Json) -> Json:
    """The environment of a run that resumes: both values wherever it has changed."""
    return {
        name: value if before.get(name) == value else f"{before.get(name)}, then {value}"
        for name, value in now.items()
    }


class Recorder:
    """Writes each epoch to the store, with a checkpoint when one is due."""

    def __init__(
        self,
        work: Assignment,
        run_id: int,
        plan: Plan,
        threads: int,
        snapshot: Snapshot,
        watcher: Watcher | None,
    ) -> None:
        self._work, self._run_id, self._plan = work, run_id, plan
        self._threads, self._snapshot, self._watcher = threads, snapshot, watcher
        self._files = work.services.files
        self._pause = work.services.config.checkpoint_seconds
        self._due = time.monotonic() + self._pause
        self._checkpoint: Json = work.job.checkpoint
        self.state: dict[str, Array] = watcher.state if watcher else {}
        self.result: Json = {}

    def epoch_ended(self, epoch: Epoch) -> None:
        row = EpochRow(
            run_id=self._run_id,
            epoch=epoch.number,
            lr=epoch.lr,
            samples=epoch.samples,
            updates=epoch.updates,
            train_loss=epoch.train_loss,
            train_accuracy=epoch.train_accuracy,
            test_loss=float(epoch.test.losses.mean(dtype=np.float64)),
            accuracy=float(epoch.test.correct.mean(dtype=np.float64)),
            seconds=epoch.seconds,
            correct=np.packbits(epoch.test.correct).tobytes(),
        )
        changes: Json = {"done": epoch.number}
        older = self._checkpoint
        if epoch.number == self._plan.recipe.epochs:
            self.result = self._outputs(epoch) | {"accuracy": row.accuracy, "updates": row.updates}
        else:
            if self._watcher:
                self._watcher.epoch_ended(epoch)
            if time.monotonic() >= self._due:
                self._checkpoint = self._save_checkpoint(epoch)
                changes |= {"checkpoint": self._checkpoint, "losses": 0}
        with self._work.lease.fenced(**changes) as session:
            session.add(row)
        if older and older is not self._checkpoint:
            self._files.remove(older["file"])

    def _save_checkpoint(self, epoch: Epoch) -> Json:
        started, work = time.monotonic(), self._work
        name = f"checkpoints/{work.job.key}/{work.lease.attempt}-{epoch.number}.safetensors"
        with self._files.scratch() as folder:
            epoch.save_checkpoint(folder / "checkpoint")
            self._files.put(folder / "checkpoint", name)
        took = time.monotonic() - started
        self._due = time.monotonic() + (self._pause and max(self._pause, took / CHECKPOINT_SHARE))
        return {"file": name, "epoch": epoch.number, "threads": self._threads}

    def _outputs(self, epoch: Epoch) -> Json:
        outputs: Json = {"predicted": self._files.save(epoch.test.predicted.astype(np.int32))}
        if "validation" in self._snapshot.splits:
            outputs["validation"] = float(epoch.evaluate("validation").correct.mean(dtype=float))
        if watcher := self._watcher:
            outputs["logits"] = {s: self._last_logits(watcher, epoch, s) for s in watcher.state}
            outputs["sums"] = {s: self._files.save(sums) for s, sums in watcher.state.items()}
        return outputs

    def _last_logits(self, watcher: Watcher, epoch: Epoch, split: str) -> str:
        with self._files.scratch() as folder:
            logits = GrowingArray(folder / "logits.npy", np.float32, (self._snapshot.class_count,))
            watcher.follow(epoch, split, logits.extend)
            return self._files.put(logits.close())
