"""The training loop, for teachers and students alike."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from stepwell.curriculum.streams import Streams
from stepwell.curriculum.types import Array
from stepwell.errors import InputError
from stepwell.study.settings import Recipe
from stepwell.worker.training.checkpoint import restore_checkpoint, save_checkpoint
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.protocols import Callback, Curriculum, Epoch, Evaluation, Problem
from stepwell.worker.training.step import Step

MOST_KEPT_LOGITS = 1 << 22
"""So many of an epoch's test logits are kept, so that a teacher need not work them out twice."""


class DivergedError(InputError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Training:
    problem: Problem
    curriculum: Curriculum
    recipe: Recipe
    rates: Sequence[float]
    """The learning rate of each epoch."""
    streams: Streams
    hardware: Hardware

    def run(self, callback: Callback, checkpoint: Path | None = None, graphs: bool = True) -> None:
        """Train to the last epoch, from the start or from a checkpoint."""
        model = self.problem.model
        step = Step(self.problem, self.recipe, self.hardware, graphs)
        states = {"curriculum": self.curriculum.state, "listener": callback.state}
        done, updates = 0, 0
        if checkpoint:
            done, updates = restore_checkpoint(checkpoint, model, step.optimizer, states)

        for epoch in range(done, len(self.rates)):
            started = time.perf_counter()
            segments = self.curriculum.segments(epoch)
            samples = np.concatenate(segments)
            torch.manual_seed(self.streams.number("dropout", epoch))
            step.set_lr(self.rates[epoch])
            model.train()
            indices = self.problem.indices(samples, epoch)
            updates += sum(map(step.through, indices.split(list(map(len, segments)))))
            loss, accuracy = (total / len(samples) for total in step.take_totals())

            test, kept = self._evaluate("test", MOST_KEPT_LOGITS)
            if not (math.isfinite(loss) and np.isfinite(test.losses).all()):
                raise DivergedError(
                    f"The loss became NaN or infinite in epoch {epoch + 1}. "
                    "Try a lower learning rate."
                )
            report = Epoch(
                number=epoch + 1,
                lr=self.rates[epoch],
                samples=int(np.count_nonzero(np.bincount(samples))),
                updates=updates,
                train_loss=loss,
                train_accuracy=accuracy,
                test=test,
                seconds=time.perf_counter() - started,
                evaluate=self.evaluate,
                logits=partial(self._logits, kept),
                save_checkpoint=partial(
                    save_checkpoint,
                    model=model,
                    optimizer=step.optimizer,
                    states=states,
                    position=(epoch + 1, updates),
                ),
            )
            self.curriculum.observe(report)
            callback.epoch_ended(replace(report, seconds=time.perf_counter() - started))

    def evaluate(self, split: str) -> Evaluation:
        return self._evaluate(split, room=0)[0]

    def _evaluate(self, split: str, room: int) -> tuple[Evaluation, list[torch.Tensor]]:
        """With the batches of logits, if they hold no more than `room` numbers."""
        problem, rows, kept = self.problem, [], []
        for logits, targets in self._forward(split):
            marks = problem.loss(logits, targets), problem.metric(logits, targets)
            rows.append((*marks, logits.argmax(dim=1)))
            if (room := room - logits.numel()) >= 0:
                kept.append(logits)
        columns = (torch.cat(column).cpu().numpy() for column in zip(*rows, strict=True))
        return Evaluation(*columns), kept if room >= 0 else []

    def _logits(self, tested: list[torch.Tensor], split: str) -> Iterator[Array]:
        fresh = (logits for logits, _ in self._forward(split))
        return (each.cpu().numpy() for each in (tested if tested and split == "test" else fresh))

    @torch.no_grad()
    def _forward(self, split: str) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Always in float32: bfloat16 logits have eight bits, and scores from them would tie."""
        self.problem.model.eval()
        for inputs, targets in self.problem.batches(split):
            yield self.problem.model(inputs), targets
