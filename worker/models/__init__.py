"""Networks by name. `stepwell.study.models` tells the server about the same names."""

from collections.abc import Callable, Sequence

from torch import nn

from stepwell.study.models import backbone_name, is_pretrained
from stepwell.worker.models.convnets import Classifier, resnet18, small_cnn, vgg16
from stepwell.worker.models.pretrained import Backbone

BODIES: dict[str, Callable[[Sequence[int]], tuple[nn.Module, int]]] = {
    "small-cnn": small_cnn,
    "resnet18": resnet18,
    "vgg16": vgg16,
}


def build_model(
    name: str, shape: Sequence[int], classes: int, dropout: float, input_size: int = 0
) -> Classifier:
    """A network for images of `shape`: height, width, channels. Its last layer is always new."""
    if is_pretrained(name):
        backbone = Backbone(backbone_name(name), shape, input_size)
        return Classifier(backbone, backbone.width, classes, dropout)
    body, width = BODIES[name](shape)
    return Classifier(body, width, classes, dropout)
