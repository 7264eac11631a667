"""A run's downloaded weights as a model that is ready to use."""

import json
from os import PathLike

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from stepwell.errors import InputError
from stepwell.study.plans import Plan
from stepwell.worker.models import build_model

Shape = tuple[int, int, int]


class TrainedModel(nn.Module):
    """Takes images (N, C, H, W) from 0 to 1, as `ToTensor` makes them, and gives logits."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module, shape: Shape, notes: dict[str, str]) -> None:
        super().__init__()
        self.network, self.shape = network, shape
        """Height, width and channels."""
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(json.loads(notes[name])).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        height, width, channels = self.shape
        if images.shape[1:] != (channels, height, width) or not images.is_floating_point():
            raise InputError(
                f"This model takes floats from 0 to 1 of shape (N, {channels}, {height}, {width}), "
                f"not {images.dtype} of shape {tuple(images.shape)}."
            )
        logits: Tensor = self.network((images * 255 - self.mean) / self.deviation)
        return logits


def load_model(path: str | PathLike[str], shape: Shape | None = None) -> TrainedModel:
    """An image classifier, in eval mode. `shape` is only for a file that does not record it."""
    try:
        with safe_open(path, "pt") as file:
            notes, names = file.metadata() or {}, file.keys()
            state = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} cannot be read as safetensors: {error}") from error
    if not {"plan", "mean"} <= {*notes}:
        raise InputError(f"{path} does not hold an image classifier that Stepwell trained.")
    if (shape := json.loads(notes["shape"]) if "shape" in notes else shape) is None:
        raise InputError(
            f"{path} does not record its images' height, width and channels. Give shape."
        )
    recipe, classes = Plan.from_json(json.loads(notes["plan"])).recipe, len(state["head.bias"])
    network = build_model(
        recipe.model, shape, classes, recipe.dropout, recipe.input_size, pretrained=False
    )
    network.load_state_dict(state)
    return TrainedModel(network, (shape[0], shape[1], shape[2]), notes).eval()
