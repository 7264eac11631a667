"""What the training loop asks of its curriculum, its problem and its listener."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor, nn

from stepwell.curriculum.pacing import Paced
from stepwell.curriculum.task_pacing import Measured, TaskPaced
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
    """Distinct samples in use."""
    updates: int
    """Since the start of the run."""
    train_loss: float
    train_accuracy: float
    test: Evaluation
    seconds: float
    evaluate: Callable[[str], Evaluation]
    logits: Callable[[str], Iterator[Array]]
    """A split's per-sample logits, a batch at a time."""
    save_checkpoint: Callable[[Path], None]


class Curriculum(Protocol):
    @property
    def state(self) -> dict[str, Array]:
        """Saved in the checkpoint, and filled from it before a run resumes."""

    def segments(self, epoch: int) -> list[Ints]:
        """The indices to train on in this epoch, counted from 0. No batch spans two stretches."""

    def observe(self, epoch: Epoch) -> None:
        """A chance to look at per-sample losses and choose what comes next."""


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


@dataclass(frozen=True)
class FixedCurriculum(Paced):
    """A curriculum that is settled before the run, and so has nothing to observe or save."""

    state: dict[str, Array] = field(default_factory=dict)

    def segments(self, epoch: int) -> list[Ints]:
        return [self.samples(epoch)]

    def observe(self, epoch: Epoch) -> None:
        pass


class TaskCurriculum:
    """Keeps what the last epoch trained on and showed, for a listener to record."""

    def __init__(self, paced: TaskPaced) -> None:
        self._paced, self.state, self.segments = paced, paced.state, paced.segments
        self.in_use: list[int] = []
        self.measured: tuple[Measured, Evaluation] | None = None

    def observe(self, epoch: Epoch) -> None:
        self.in_use, self.measured = self._paced.in_use(epoch.number - 1).tolist(), None
        if self._paced.rules.follows_losses:
            seen = epoch.evaluate("train")
            if found := self._paced.hear(epoch.number - 1, seen.losses):
                self.measured = found, seen
