"""What a worker adds to training: its records, its wait for a first step, and its estimate.

python -m benchmarks.jobs [--sizes 0.1 1]
"""

import multiprocessing
import os
import signal
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations

import httpx
from sqlalchemy import func, select

from benchmarks.bench import arguments, heading, installation, ms, random_images, row, seconds_of
from stepwell.backend.db.tables import EpochRow, Job, Run
from stepwell.backend.queue.queries import live_workers
from stepwell.backend.studies import actions as study_actions
from stepwell.backend.studies.new_study.preview import preview_view
from stepwell.cli.worker_pool import default_worker_count
from stepwell.study.reading import read_design
from stepwell.study.settings import Recipe
from stepwell.worker.jobs.child_process import training_environment
from tests.support.installation import descendants
from tests.support.programs import until

RUNS = {"small-cnn": (10_240, 10), "resnet18": (768, 2)}
"""Training images and epochs. The test set is a fifth as large, as CIFAR-10's is."""
ESTIMATED = {"small-cnn": 5_000, "resnet18": 250}
"""The training images of the studies whose time is estimated."""


def bare_seconds(model: str, samples: int, epochs: int) -> float:
    from benchmarks.rivals import bare, random_split
    from stepwell.worker.training.hardware import Hardware

    (hardware := Hardware.find("cpu")).activate()
    epoch = bare(Recipe(model, lr=0.01), random_split(samples), hardware)
    epoch()
    return seconds_of(lambda: [epoch() for _ in range(epochs)])


def one(stepwell, query):
    with stepwell.services.database.read() as session:
        return session.scalar(query)


def workers_up(stepwell, count):
    def up():
        with stepwell.services.database.read() as session:
            return len(live_workers(session)) == count

    until(up)


def wait(stepwell):
    while one(stepwell, select(func.count()).where(Job.state.in_(("waiting", "running")))):
        time.sleep(0.1)


def baseline(seed=0, **student):
    """A study of tasks has no teacher, so this is one run and nothing else."""
    return {"seeds": [seed], "arms": ["baseline"], "tasks": {}, "student": student}


def launch(stepwell, document):
    return study_actions.launch(
        stepwell.services, read_design({"name": "B", "dataset": "tiny"} | document)
    )


def against_the_limit(sizes):
    heading("Model", "Images", "Test images", "The job", "Bare updates", "Share of the limit")
    os.environ.update(training_environment(1))
    for size, (model, (samples, epochs)) in ((s, run) for run in RUNS.items() for s in sizes):
        samples = 128 * max(1, round(samples * size / 128))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            limit = pool.submit(bare_seconds, model, samples, epochs).result()
        for tested in (samples // 5, 10):
            with installation() as stepwell:
                stepwell.add_dataset(arrays=random_images(samples, tested))
                launch(stepwell, baseline(model=model, epochs=epochs, lr=0.01))
                stepwell.start_worker()
                wait(stepwell)
                took = one(stepwell, select(Job.ended - Job.started).where(Job.kind == "run"))
            times = f"{took:.1f} s", f"{limit:.1f} s", f"{limit / took:.0%}"
            row(f"`{model}`", f"{samples:,}", f"{tested:,}", *times)


def overhead(sizes):
    """From the server's reply to a launch until the first epoch is recorded, less that epoch."""
    heading("Images", "A worker's first job", "Its later ones", "Straight after a crash")
    for size in sizes:
        with installation() as stepwell:
            stepwell.add_dataset(arrays=random_images(round(10_000 * size), 100))
            address, worker = stepwell.serve("serve", "--workers", 0)[1], stepwell.start_worker()
            workers_up(stepwell, 1)
            found = []
            for seed in range(7):
                wait(stepwell)
                time.sleep(1 + seed / 7)
                if seed == 6:
                    os.kill(descendants(worker.pid)[-1], signal.SIGKILL)
                document = {"name": "B", "dataset": "tiny"} | baseline(
                    seed, model="small-cnn", epochs=1
                )
                httpx.post(f"{address}/api/studies", json=document).raise_for_status()
                ready = time.perf_counter()
                while not (
                    epoch := one(stepwell, select(EpochRow.seconds).filter_by(run_id=seed + 1))
                ):
                    time.sleep(0.01)
                found.append(time.perf_counter() - ready - epoch)
        row(
            f"{round(10_000 * size):,}",
            *map(ms, (found[0], statistics.median(found[1:6]), found[6])),
        )


def estimates(sizes):
    heading("Model", "Images", "Study", "Estimated", "Took", "Error")
    for size, (model, samples) in ((s, run) for run in ESTIMATED.items() for s in sizes):
        samples = round(samples * size)
        with installation() as stepwell:
            stepwell.add_dataset(arrays=random_images(samples, samples // 5))
            address = stepwell.serve("serve")[1]
            workers_up(stepwell, default_worker_count())
            recipe = {"model": model, "epochs": 5, "lr": 0.01}
            for name, seeds in (("The first", [0]), ("The next", [1])):
                document = {"name": "B", "dataset": "tiny", "seeds": seeds}
                document |= {"teacher": recipe, "student": recipe}
                with stepwell.services.database.read() as session:
                    said = preview_view(session, stepwell.services, read_design(document))[
                        "seconds"
                    ]
                httpx.post(f"{address}/api/studies", json=document).raise_for_status()
                took = seconds_of(lambda: wait(stepwell))
                times = f"{said:.1f} s", f"{took:.1f} s", f"{said / took - 1:+.0%}"
                row(f"`{model}`", f"{samples:,}", name, *times)


def orders():
    """Apart, each order is a study of its own, launched when the one before it has ended."""
    heading("120 orders", "Epochs trained", "Seconds", "Runs with the same numbers")
    every, numbers = ["".join(order) for order in permutations("12345")], []
    for name, studies in (("Apart", [[order] for order in every]), ("Together", [every])):
        with installation() as stepwell:
            stepwell.add_dataset(arrays=random_images(1000, 200, side=16))
            took, found = 0.0, {}
            for arms in studies:
                study = stepwell.launch(arms=arms, seeds=[0])
                took += seconds_of(stepwell.work_off)
                found |= {run["arm"]: run["stages"] for run in stepwell.study(study)["runs"]}
            trained = select(func.sum(Job.total - Job.shared_epochs)).join(Run).where(Run.id > 1)
            numbers.append(found)
            same = sum(found[order] == numbers[0][order] for order in every)
            row(name, one(stepwell, trained), f"{took:.0f}", same)


if __name__ == "__main__":
    chosen = arguments(__doc__).sizes
    overhead(chosen)
    estimates(chosen)
    against_the_limit(chosen)
    orders()
