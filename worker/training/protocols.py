"""What the training loop asks of its problem and its callback, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor, nn

from stepwell.curriculum.types import Array, Ints


@dataclass(frozen=True)
class Evaluation:
    """The model in eval mode on every sample of a split."""

    losses: Array
    correct: Array
    predicted: Array


@dataclass(frozen=True)
class Epoch:
    """What happened in one epoch. The callables act on the model as it stands, if asked."""

    number: int
    """From 1."""
    lr: float
    samples: int
    """The distinct samples that were trained on."""
    updates: int
    """Since the start of the run."""
    train_loss: float
    train_accuracy: float
    test: Evaluation
    train: Evaluation | None
    """If the rule observes it."""
    record: dict[str, list[Any] | Array]
    """What the rule wants stored."""
    seconds: float
    evaluate: Callable[[str], Evaluation]
    logits: Callable[[str], Iterator[Array]]
    """A split's per-sample logits, a batch at a time."""
    save_checkpoint: Callable[[Path], None]


class Callback(Protocol):
    @property
    def state(self) -> dict[str, Array]:
        """Saved in the checkpoint, and filled from it before a run resumes."""

    def epoch_ended(self, epoch: Epoch) -> None: ...


class Problem(Protocol):
    model: nn.Module
    resident: bool
    """Whether `batch` does all its work on the device, so that a CUDA graph can hold it."""
    notes: dict[str, str]
    """What someone needs besides the weights to use the model; saved with them."""

    def indices(self, samples: Ints, epoch: int) -> Tensor:
        """One row for each sample to be drawn, holding all that `batch` needs to make it."""

    def batch(self, indices: Tensor) -> tuple[Any, Tensor]:
        """Training inputs and targets."""

    def batches(self, split: str) -> Iterator[tuple[Any, Tensor]]:
        """A whole split in order, for evaluation."""

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """One for each sample."""

    def metric(self, logits: Tensor, targets: Tensor) -> Tensor:
        """One for each sample, from 0 (wrong) to 1 (right)."""

    def predictions(self, columns: Array) -> Array:
        """The dataset's own classes or answers, for these columns of the logits."""
