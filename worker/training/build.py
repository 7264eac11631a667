"""From a run's plan and its data to something that trains."""

from collections.abc import Mapping, Sequence

import torch

from stepwell.arrays.questions import Questions
from stepwell.arrays.snapshot import Split
from stepwell.curriculum.types import Array, Ints
from stepwell.plugins import is_plugin
from stepwell.study.models import is_pretrained
from stepwell.study.plans import Plan
from stepwell.worker.modalities.images import ImageProblem
from stepwell.worker.modalities.questions import QuestionProblem
from stepwell.worker.models import build_model
from stepwell.worker.training.augmentation import Augmenter
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.loop import Training
from stepwell.worker.training.protocols import Problem

HELD_OUT = "held-out"
"""The name under which a K-fold teacher evaluates the fold that it does not train on."""


def assemble(
    plan: Plan,
    splits: Mapping[str, Split],
    classes: int,
    hardware: Hardware,
    scores: Mapping[str, Array] | None = None,
) -> Training:
    hardware.activate()
    train, recipe = splits["train"], plan.recipe
    # The weights are drawn on the CPU, so a seed starts from the same ones on every device.
    torch.manual_seed(plan.streams.number("weights"))
    shape = train.inputs.shape[1:]
    model = build_model(recipe.model, shape, classes, recipe.dropout, recipe.input_size)
    if plan.folds > 1:
        fold = plan.scored(train.labels)
        splits = {**splits, HELD_OUT: Split(train.inputs, train.ids[fold], train.labels[fold])}
    augmenter = None if recipe.augment == "none" else Augmenter(recipe.augment, shape, plan.streams)
    problem = ImageProblem(
        model, splits, hardware, augmenter, not is_pretrained(recipe.model), recipe.input_size,
        foreign=is_plugin(recipe.model),
    )  # fmt: skip
    return _training(plan, problem, train.labels, hardware, scores)


def assemble_answering(
    plan: Plan,
    splits: Mapping[str, Split],
    questions: Questions,
    features: Sequence[Array],
    hardware: Hardware,
) -> Training:
    """`features` are the shards that a backbone made, if the plan needed any."""
    hardware.activate()
    torch.manual_seed(plan.streams.number("weights"))
    problem = QuestionProblem(plan, splits, questions, features, hardware)
    return _training(plan, problem, splits["train"].labels, hardware, None)


def _training(
    plan: Plan,
    problem: Problem,
    labels: Ints,
    hardware: Hardware,
    scores: Mapping[str, Array] | None,
) -> Training:
    return Training(problem, plan.start(labels, scores), plan.recipe, hardware)
