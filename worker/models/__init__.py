"""Networks by name. `stepwell.study.models` tells the server about the same names."""

from collections.abc import Callable, Sequence

from torch import nn

from stepwell.worker.models.convnets import Classifier, resnet18, small_cnn, vgg16

BODIES: dict[str, Callable[[Sequence[int]], tuple[nn.Module, int]]] = {
    "small-cnn": small_cnn,
    "resnet18": resnet18,
    "vgg16": vgg16,
}


def build_model(name: str, shape: Sequence[int], classes: int, dropout: float) -> Classifier:
    """A freshly initialised network for images of `shape`: height, width, channels."""
    body, width = BODIES[name](shape)
    return Classifier(body, width, classes, dropout)
