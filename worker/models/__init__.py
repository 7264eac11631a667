"""Image classifiers by name. `stepwell.modalities.images` tells the server about the same names."""

from collections.abc import Callable, Sequence

from torch import nn

from stepwell import plugins
from stepwell.errors import InputError
from stepwell.modalities.images import IMAGES, TIMM
from stepwell.worker.models.convnets import Classifier, resnet18, small_cnn, vgg16
from stepwell.worker.models.pretrained import Backbone

BODIES: dict[str, Callable[[Sequence[int]], tuple[nn.Module, int]]] = {
    "small-cnn": small_cnn,
    "resnet18": resnet18,
    "vgg16": vgg16,
}


def build_model(
    name: str,
    shape: Sequence[int],
    classes: int,
    dropout: float,
    input_size: int = 0,
    pretrained: bool = True,
) -> Classifier:
    """A network for images of `shape`: height, width, channels. Its last layer is always new.

    Without `pretrained`, nothing is downloaded, and a backbone's weights are random too.
    """
    if name.startswith(TIMM):
        backbone = Backbone(IMAGES.backbone_name(name), shape, input_size, pretrained)
        return Classifier(backbone, backbone.width, classes, dropout)
    if plugins.is_plugin(name):
        match plugins.function_of(plugins.MODELS, name)(tuple(shape)):
            case (nn.Module() as body, int(width)):
                return Classifier(body, width, classes, dropout)
        raise InputError(f"“{name}” must return a torch module and the width of its features.")
    return Classifier(*BODIES[name](shape), classes, dropout)
