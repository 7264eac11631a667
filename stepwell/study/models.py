"""What the server knows of each model. The networks themselves are in `worker/models`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelFacts:
    about: str
    cpu_seconds: float
    """To train on one 32×32 sample with one thread: the guess until a run has been timed."""
    gpu_seconds: float


MODELS = {
    "small-cnn": ModelFacts("Four small convolutions, for laptops.", 3.6e-4, 4e-6),
    "resnet18": ModelFacts("ResNet-18, with a 3×3 stem for small images.", 4.5e-2, 2e-5),
    "vgg16": ModelFacts("VGG-16 with batch norm and one linear layer.", 2.7e-2, 2e-5),
}


def facts_of(model: str) -> ModelFacts:
    return MODELS[model]
