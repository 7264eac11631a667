"""Stepwell's training speed against a usual script and against the bare update.

    python -m benchmarks.training [--device cpu] [--threads 1] [--models small-cnn resnet18]

All three train the same network with the same recipe on random 32×32 images. They take turns, an
epoch each, so that a busy moment slows all alike, and the median epoch counts.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from stepwell.arrays.snapshot import Split
from stepwell.curriculum.types import Array
from stepwell.study.models import MODELS
from stepwell.study.plans import Plan
from stepwell.study.settings import AUGMENTS, Recipe
from stepwell.worker.models import build_model
from stepwell.worker.training.assembly import assemble
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.joints import Epoch
from stepwell.worker.training.step import build_optimizer

SHAPE, CLASSES, LOADER_PROCESSES = (32, 32, 3), 10, 8


class Pictures(Dataset[tuple[Tensor, int]]):
    """As torchvision's CIFAR10: each sample becomes a PIL image and goes through transforms."""

    def __init__(self, split: Split, augment: str) -> None:
        moves = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()]
        steps = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.29] * 3)]
        self._split = split
        self._transform = transforms.Compose(moves[: list(AUGMENTS).index(augment)] + steps)

    def __len__(self) -> int:
        return len(self._split.ids)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        picture = Image.fromarray(self._split.inputs[index])
        return self._transform(picture), int(self._split.labels[index])


def script(recipe: Recipe, split: Split, hardware: Hardware) -> Callable[[], None]:
    """Float32 in the default memory format. On CUDA it has loader processes and autotuning."""
    device, cuda = hardware.device, hardware.is_cuda
    model = build_model(recipe.model, SHAPE, CLASSES, 0).to(device)
    optimizer = torch.optim.SGD(
        model.parameters(), recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay
    )
    loader = DataLoader(
        Pictures(split, recipe.augment), recipe.batch_size, shuffle=True,
        num_workers=LOADER_PROCESSES * cuda, persistent_workers=cuda, pin_memory=cuda,
    )  # fmt: skip

    def epoch() -> None:
        total = 0.0
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
            for images, labels in loader:
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
                loss.backward()
                optimizer.step()
                total += loss.item()

    return epoch


def bare(recipe: Recipe, split: Split, hardware: Hardware) -> Callable[[], None]:
    """Forward, backward and update on one ready batch, set up as Stepwell's. On CUDA, a graph."""
    device, layout = hardware.device, torch.channels_last
    model = build_model(recipe.model, SHAPE, CLASSES, 0).to(device, memory_format=layout)  # type: ignore[call-overload]
    optimizer = build_optimizer(model, recipe, hardware)
    images = torch.randn(recipe.batch_size, *SHAPE, device=device).permute(0, 3, 1, 2)
    labels = torch.tensor(split.labels[: recipe.batch_size], device=device)

    def update() -> None:
        optimizer.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, hardware.mixed_precision, False):
            loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    graph = torch.cuda.CUDAGraph() if hardware.is_cuda else None
    if graph:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            update()
        with torch.cuda.graph(graph):
            update()

    def epoch() -> None:
        for _ in range(len(split.ids) // recipe.batch_size):
            graph.replay() if graph else update()

    return epoch


@dataclass
class Stopwatch:
    """Listens to Stepwell's run, and gives each rival its turn between epochs."""

    hardware: Hardware
    rivals: dict[str, Callable[[], None]]
    seconds: dict[str, list[float]] = field(default_factory=dict)
    state: dict[str, Array] = field(default_factory=dict)

    def epoch_ended(self, epoch: Epoch) -> None:
        self.seconds.setdefault("stepwell", []).append(epoch.seconds)
        for name, rival in self.rivals.items():
            started = time.perf_counter()
            rival()
            if self.hardware.is_cuda:
                torch.cuda.synchronize()
            self.seconds.setdefault(name, []).append(time.perf_counter() - started)


def measure(recipe: Recipe, batches: int, hardware: Hardware) -> dict[str, float]:
    """Samples a second. The first epoch warms up. Stepwell's include a test set of 8 samples."""
    random, count = np.random.default_rng(0), batches * recipe.batch_size
    images = random.integers(256, size=(count, *SHAPE), dtype=np.uint8)
    train = Split(images, np.arange(count), random.integers(CLASSES, size=count))
    splits = {"train": train, "test": Split(images, train.ids[:8], train.labels[:8])}
    training = assemble(Plan("student", 0, recipe), splits, CLASSES, hardware)
    rivals = {rival.__name__: rival(recipe, train, hardware) for rival in (script, bare)}
    stopwatch = Stopwatch(hardware, rivals)
    training.run(stopwatch)
    return {name: count / statistics.median(s[1:]) for name, s in stopwatch.seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    parser.add_argument("--augment", choices=list(AUGMENTS), default="none")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    hardware = Hardware.find(options.device, options.threads)
    print(hardware.describe())
    print("| Model | Stepwell, samples/s | Script | Bare update | ÷ script | ÷ bare |")
    print("|---|---|---|---|---|---|")
    for model in options.models:
        recipe = Recipe(model, options.rounds + 1, lr=0.01, augment=options.augment)
        batches = 390 if hardware.is_cuda else 40 if model == "small-cnn" else 2
        rate = measure(recipe, batches, hardware)
        ours, rivals = rate["stepwell"], (rate["script"], rate["bare"])
        cells = [f"{r:,.0f}" for r in (ours, *rivals)] + [f"{ours / r:.2f}" for r in rivals]
        print(f"| `{model}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
