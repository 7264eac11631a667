"""A frozen backbone's features of images, a batch at a time."""

from collections.abc import Iterator

import torch

from stepwell.curriculum.types import Array
from stepwell.worker.models.pretrained import Backbone
from stepwell.worker.training.hardware import Hardware

BATCH_PIXELS = {"cpu": 1 << 18, "gpu": 1 << 22}


class Embedder:
    def __init__(self, name: str, shape: tuple[int, ...], size: int, hardware: Hardware) -> None:
        hardware.activate()
        self._device, backbone = hardware.device, Backbone(name, shape, size).eval()
        self._backbone: Backbone = backbone.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        budget = BATCH_PIXELS["cpu" if self._device.type == "cpu" else "gpu"]
        self._batch = max(1, budget // max(size**2, shape[0] * shape[1]))
        blank = torch.zeros((1, *shape), dtype=torch.uint8)
        self.widths = [part.shape[1] for part in self._stages(blank)]
        """Of the backbone's stages, which stand side by side in a row of features."""

    def features(self, images: Array) -> Iterator[Array]:
        """Float32 rows for uint8 images (N, H, W, C), which may be memory-mapped."""
        for start in range(0, len(images), self._batch):
            batch = torch.tensor(images[start : start + self._batch])
            yield torch.cat(self._stages(batch), dim=1).cpu().numpy()

    @torch.no_grad()
    def _stages(self, images: torch.Tensor) -> list[torch.Tensor]:
        return self._backbone.stages(images.to(self._device).permute(0, 3, 1, 2) / 255)

    @torch.no_grad()
    def regions(self, images: Array) -> Iterator[Array]:
        """For each image, a grid of features: (N, 36, width)."""
        for start in range(0, len(images), self._batch):
            batch = torch.tensor(images[start : start + self._batch], device=self._device)
            yield self._backbone.regions(batch.permute(0, 3, 1, 2) / 255).cpu().numpy()
