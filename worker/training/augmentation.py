"""Random crops and flips on the device.

The random numbers are drawn on the host, once an epoch, and travel with the batch indices. So a
step draws none, a captured graph can hold it, and a seed gives the same images on every device.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Ints


class Augmenter:
    def __init__(self, kind: str, shape: Sequence[int], streams: Streams) -> None:
        self._flips, self._streams = kind == "crop-flip", streams
        self._reach = max(1, min(shape[:2]) // 8)

    def moves(self, count: int, epoch: int) -> Ints:
        """For each position in the epoch, the crop's top and left, and 1 to flip: (count, 3)."""
        offsets = 2 * self._reach + 1
        draws = self._streams.uniform(3 * count, "augment", epoch).reshape(count, 3)
        return np.asarray(draws * [offsets, offsets, 1 + self._flips]).astype(np.int64)

    def apply(self, images: Tensor, moves: Tensor) -> Tensor:
        """Pad (B, H, W, C) with black and cut each image out again, in one gather."""
        count, height, width, channels = images.shape
        reach, device = self._reach, images.device
        padded = nn.functional.pad(images, (0, 0, reach, reach, reach, reach))
        top, left, flipped = moves[:, :, None].unbind(dim=1)
        across = torch.arange(width, device=device)
        columns = left + torch.where(flipped > 0, width - 1 - across, across)
        rows = top + torch.arange(height, device=device)
        positions = rows[:, :, None] * padded.shape[2] + columns[:, None, :]
        positions = positions.view(count, -1, 1).expand(-1, -1, channels)
        return padded.reshape(count, -1, channels).gather(1, positions).view(images.shape)
