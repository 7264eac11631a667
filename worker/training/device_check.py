"""Real training steps on each device, which find what a driver, a card or an image lacks."""

import numpy as np
import torch

from stepwell.arrays.snapshot import Split
from stepwell.study.settings import Recipe
from stepwell.worker.modalities.images import ImageProblem
from stepwell.worker.models import build_model
from stepwell.worker.models.vqa import RECURRENT, Asked
from stepwell.worker.training.hardware import Hardware, gpus, unusable_cards
from stepwell.worker.training.step import Step

BATCH, WIDTH = 4, 8


def check_devices() -> tuple[list[str], list[str]]:
    """A description of each device that trains, and a sentence on each that does not."""
    working, faults = [], unusable_cards()
    for name in [*gpus(), "cpu"]:
        try:
            (hardware := Hardware.find(name)).activate()
            _train_on_images(hardware)
            _train_on_questions(hardware)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            faults.append(f"A training step failed on {name}: {reason}.")
        else:
            facts = "{device_name}, {precision}, torch {torch}".format(**hardware.describe())
            working.append(f"{name}: {facts}")
    return working, faults


def _train_on_images(hardware: Hardware) -> None:
    images = np.random.default_rng(0).integers(256, size=(BATCH, WIDTH, WIDTH, 3), dtype=np.uint8)
    samples = np.arange(BATCH)
    model = build_model("small-cnn", images.shape[1:], BATCH, dropout=0)
    problem = ImageProblem(model, {"train": Split(images, samples, samples)}, hardware)
    for optimizer in ("sgd", "adamw"):
        recipe = Recipe("small-cnn", 1, lr=0.01, batch_size=BATCH, optimizer=optimizer, clip=1)
        step = Step(problem, recipe, hardware, graphs=False)
        step.through(problem.indices(samples, epoch=0))
        if not np.isfinite(step.take_totals()).all():
            raise ArithmeticError("its loss is not a number")


def _train_on_questions(hardware: Hardware) -> None:
    """Recurrent layers and attention use other kernels than convolutions do."""
    tokens = torch.ones(BATCH, 3, dtype=torch.int64, device=hardware.device)
    regions = torch.rand(BATCH, 3, WIDTH, device=hardware.device)
    for network in RECURRENT.values():
        model = network(torch.rand(2, WIDTH), WIDTH, WIDTH, 2, 0).to(hardware.device)
        with hardware.autocast():
            logits = model(Asked(tokens, regions, regions[..., :4]))
        gradients = torch.autograd.grad(logits.float().sum(), list(model.parameters()))
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise ArithmeticError("its gradient is not a number")
