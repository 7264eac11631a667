"""The tests that need only torch and NumPy. `python -m benchmarks.gpu` runs them without pytest."""

import numpy as np
import torch

from stepwell.modalities.images import MODELS
from tests.worker.training.trials import assert_same_ending, made_up, plan_of, prepare, run

SHAPE = (32, 32, 3)
RECIPES = {
    "sgd": {},
    "adamw": {"optimizer": "adamw", "lr": 1e-3},
    "no momentum": {"momentum": 0.0},
    "dropout and augmentation": {"dropout": 0.3, "augment": "crop-flip"},
    "resnet18": {"model": "resnet18", "lr": 0.01},
    "vgg16": {"model": "vgg16", "lr": 0.01},
}


def test_graphs_give_the_numbers_of_eager_steps(device="cuda", models=MODELS):
    for splits in (made_up(161, shape=SHAPE), made_up(170, shape=SHAPE)):
        for plan in (plan_of(**recipe) for recipe in RECIPES.values()):
            if plan.recipe.model in models:
                eager = run(plan, splits, device, graphs=False)
                assert_same_ending(run(plan, splits, device), eager)


def test_a_seed_repeats_at_the_usual_batch_size(device="cuda", models=MODELS):
    splits = made_up(848, shape=SHAPE)
    for plan in (plan_of(model=model, batch_size=128) for model in models):
        assert_same_ending(run(plan, splits, device), run(plan, splits, device))


def test_weights_and_augmented_batches_are_those_of_the_cpu(device="cuda", models=MODELS):
    splits = made_up(161, shape=SHAPE)
    for plan in (plan_of(model=model, augment="crop-flip") for model in models):
        modules = [prepare(plan, splits, each).module for each in ("cpu", device)]
        batches = [module.batch(module.indices(np.arange(100), 2)) for module in modules]
        torch.testing.assert_close(*batches, check_device=False)
        weights = [module.model.state_dict() for module in modules]
        torch.testing.assert_close(*weights, rtol=0, atol=0, check_device=False)


def test_the_device_learns_what_there_is_to_learn(device="cuda", models=MODELS):
    plan = plan_of(epochs=6, optimizer="adamw", lr=3e-3)
    assert run(plan, made_up(161, shape=SHAPE), device).epochs[-1].test.correct.mean() > 0.9
