"""From a run's plan and its data to something that trains."""

from collections.abc import Mapping

import torch

from stepwell.arrays.snapshot import Split
from stepwell.curriculum.types import Ints
from stepwell.study.models import is_pretrained
from stepwell.study.plans import Plan
from stepwell.worker.models import build_model
from stepwell.worker.training.augmenting import Augmenter
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.images import ImageProblem
from stepwell.worker.training.joints import FixedCurriculum
from stepwell.worker.training.loop import Training

HELD_OUT = "held-out"
"""The name under which a K-fold teacher evaluates the fold that it does not train on."""


def assemble(
    plan: Plan,
    splits: Mapping[str, Split],
    classes: int,
    hardware: Hardware,
    ranks: Ints | None = None,
) -> Training:
    hardware.activate()
    train, recipe = splits["train"], plan.recipe
    # The weights are drawn on the CPU, so a seed starts from the same ones on every device.
    torch.manual_seed(plan.streams.number("weights"))
    shape = train.inputs.shape[1:]
    model = build_model(recipe.model, shape, classes, recipe.dropout, recipe.input_size)
    times = plan.timetable(train.labels)
    arrivals = plan.arrivals(train.labels, ranks)
    curriculum = FixedCurriculum(arrivals, times.in_use, times.drawn, plan.streams)
    if plan.folds > 1:
        fold = plan.scored(train.labels)
        splits = {**splits, HELD_OUT: Split(train.inputs, train.ids[fold], train.labels[fold])}
    augmenter = None if recipe.augment == "none" else Augmenter(recipe.augment, shape, plan.streams)
    problem = ImageProblem(
        model, splits, hardware, augmenter, not is_pretrained(recipe.model), recipe.input_size
    )
    return Training(problem, curriculum, recipe, times.lr, plan.streams, hardware)
