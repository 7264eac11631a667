"""From a run's plan and its data to something that trains."""

from collections.abc import Mapping

import torch

from stepwell.arrays.snapshot import Split
from stepwell.curriculum.types import Ints
from stepwell.study.plans import Plan
from stepwell.worker.models import build_model
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.images import ImageProblem
from stepwell.worker.training.joints import FixedCurriculum
from stepwell.worker.training.loop import Training


def assemble(
    plan: Plan,
    splits: Mapping[str, Split],
    classes: int,
    hardware: Hardware,
    scored_bins: Ints | None = None,
) -> Training:
    hardware.activate()
    train, recipe = splits["train"], plan.recipe
    # The weights are drawn on the CPU, so a seed starts from the same ones on every device.
    torch.manual_seed(plan.streams.number("weights"))
    model = build_model(recipe.model, train.inputs.shape[1:], classes, recipe.dropout)
    times = plan.timetable(train.labels)
    arrivals = plan.arrivals(train.labels, scored_bins)
    curriculum = FixedCurriculum(arrivals, times.in_use, times.drawn, plan.streams)
    problem = ImageProblem(model, splits, hardware)
    return Training(problem, curriculum, recipe, times.lr, plan.streams, hardware)
