"""The region features of a VQA dataset's images, gathered by row."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from stepwell.curriculum.types import Array
from stepwell.worker.modalities.images import CHUNK_BYTES
from stepwell.worker.models.pretrained import GRID


def grid_boxes() -> Tensor:
    top, left = torch.meshgrid(torch.arange(GRID), torch.arange(GRID), indexing="ij")
    return torch.stack([left, top, left + 1, top + 1], dim=2).flatten(0, 1) / GRID


class Regions:
    """They stay memory-mapped, unless they are `resident` on the device."""

    def __init__(
        self, shards: Sequence[Array], boxes: Array | None, device: torch.device, resident: bool
    ) -> None:
        self._shards, self._starts = shards, np.cumsum([0, *map(len, shards)])
        self._device, self._resident = device, None
        count, shape = int(self._starts[-1]), shards[0].shape[1:]
        every = grid_boxes().expand(count, -1, -1) if boxes is None else torch.tensor(boxes)
        self._boxes = every.to(device) if resident else every
        if resident:
            self._resident = torch.empty((count, *shape), device=device)
            for rows in torch.arange(count).split(max(1, CHUNK_BYTES // shards[0][:1].nbytes)):
                self._resident[rows] = self._read(rows).to(device)

    def gather(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if self._resident is not None:
            return self._resident[rows], self._boxes[rows]
        return self._read(rows).to(self._device), self._boxes[rows].to(self._device)

    def _read(self, rows: Tensor) -> Tensor:
        found = np.empty((len(rows), *self._shards[0].shape[1:]), dtype=np.float32)
        shards = np.searchsorted(self._starts, rows.numpy(), side="right") - 1
        for place, (shard, row) in enumerate(zip(shards.tolist(), rows.tolist(), strict=True)):
            found[place] = self._shards[shard][row - self._starts[shard]]
        return torch.from_numpy(found)
