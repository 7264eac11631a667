"""Checks and times the GPU path, on synthetic data, with only torch and NumPy installed.

python -m benchmarks.gpu [--device cuda] [--models resnet18 vgg16] [--together 1 2 4]
"""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from benchmarks.rivals import CLASSES, random_split
from benchmarks.training import report
from stepwell.errors import InputError
from stepwell.study.plans import Plan
from stepwell.study.settings import Recipe
from stepwell.worker.modalities import TrainingData
from stepwell.worker.training.build import assemble
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.loop import Epoch
from tests.gpu import test_cuda_core

TABLE_EPOCHS = 2 * (100 + 3 * 60)
"""A model's half of the paper's table, in whole epochs: two schedules of four arms."""


@dataclass
class Laps:
    """Holds the runs that share a card in step, so that each epoch is timed beside the others'."""

    barrier: Any
    seconds: list[float] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)

    def on_epoch_end(self, epoch: Epoch) -> None:
        self.seconds.append(epoch.seconds)
        self.barrier.wait(600)


def epoch_seconds(
    device: str, model: str, samples: int, barrier: Any, graphs: bool = False
) -> float:
    splits = {"train": random_split(samples), "test": random_split(samples // 5)}
    plan, laps = Plan("student", 0, Recipe(model, 4, lr=0.01)), Laps(barrier)
    assemble(plan, TrainingData(splits, CLASSES), Hardware.find(device)).fit(laps, graphs=graphs)
    return statistics.median(laps.seconds[1:])


def shared_card(device: str, model: str, samples: int, runs: int, graphs: bool = False) -> float:
    """The seconds that an epoch costs, when `runs` processes train at once."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(runs, context) as pool:
        given = (device, model, samples, manager.Barrier(runs), graphs)
        jobs = [pool.submit(epoch_seconds, *given) for _ in range(runs)]
        return max(job.result() for job in jobs) / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", nargs="+", default=["resnet18", "vgg16"])
    parser.add_argument("--together", nargs="+", type=int, default=[1, 2, 4])
    parser.add_argument("--samples", type=int, default=50_000)
    options = parser.parse_args()
    try:
        hardware = Hardware.find(options.device)
    except InputError as error:
        parser.error(str(error))
    for name, test in vars(test_cuda_core).items():
        if name.startswith("test_"):
            test(options.device, {"small-cnn", *options.models})
            print(f"Passed: {name.removeprefix('test_').replace('_', ' ')}.", flush=True)
    for graphs in (False, True):
        print(f"\nWith STEPWELL_CUDA_GRAPHS={str(graphs).lower()}:")
        report(hardware, options.models, graphs=graphs)
        print("\n| Runs at once | Seconds an epoch, with its test pass | The table, projected |")
        print("|---|---|---|")
        for runs in options.together:
            each = {
                model: shared_card(options.device, model, options.samples, runs, graphs)
                for model in options.models
            }
            shown = ", ".join(f"`{model}` {seconds:.2f}" for model, seconds in each.items())
            minutes = TABLE_EPOCHS * sum(each.values()) / 60
            print(f"| {runs} | {shown} | {minutes:.1f} min |", flush=True)


if __name__ == "__main__":
    main()
