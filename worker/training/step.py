"""One update: forward, backward and optimiser, with nothing that waits for the device."""

import torch
from torch import Tensor, nn

from stepwell.study.settings import Recipe
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.protocols import Problem

STEPS_BEFORE_CAPTURE = 2
"""Ordinary steps create the optimiser's state and the libraries' workspaces before a capture."""
FEWEST_ALONE = 16
"""A last batch of fewer samples than this, or than an eighth of a full one, is a remnant."""


def build_optimizer(model: nn.Module, recipe: Recipe, hardware: Hardware) -> torch.optim.Optimizer:
    """On CUDA the learning rate is a tensor, so that a captured step sees it change."""
    lr = torch.tensor(recipe.lr, device=hardware.device) if hardware.is_cuda else recipe.lr
    parameters, decay = model.parameters(), recipe.weight_decay
    if recipe.optimizer == "adamw":
        betas = (recipe.momentum, 0.999)
        return torch.optim.AdamW(
            parameters, lr, betas, weight_decay=decay, fused=True, capturable=hardware.is_cuda
        )
    return torch.optim.SGD(parameters, lr, recipe.momentum, weight_decay=decay, fused=True)


class Step:
    """With `graphs`, full batches on CUDA replay one captured graph."""

    def __init__(
        self, problem: Problem, recipe: Recipe, hardware: Hardware, graphs: bool = True
    ) -> None:
        self._problem, self._hardware, self._clip = problem, hardware, recipe.clip
        self.optimizer = build_optimizer(problem.model, recipe, hardware)
        self._totals = torch.zeros(2, device=hardware.device)
        self._captured_size = recipe.batch_size if graphs and problem.resident else None
        self._graph: tuple[torch.cuda.CUDAGraph, Tensor] | None = None
        self._batch_size, self._warm_steps = recipe.batch_size, 0
        self._fewest_alone = min(recipe.batch_size, max(FEWEST_ALONE, recipe.batch_size // 8))

    def set_lr(self, lr: float) -> None:
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(lr)
            else:
                group["lr"] = lr

    def take_totals(self) -> list[float]:
        """The summed loss and metric since the last call. This waits for the device."""
        totals: list[float] = self._totals.tolist()
        self._totals.zero_()
        return totals

    def through(self, indices: Tensor) -> int:
        """Train on an epoch's tickets, and return the number of updates."""
        *batches, last = indices.split(self._batch_size)
        for batch in batches:
            self._step(batch)
        if len(last) == 1 or (batches and len(last) < self._fewest_alone):
            # Batch norm cannot work on a few samples, and their mean gradient is mostly noise. So
            # they go in the company of those before them, which have no loss of their own.
            company = indices[-self._batch_size :] if batches else torch.cat([last, last])
            self._update(company, remnant=len(last))
        else:
            self._step(last)
        return len(batches) + 1

    def _step(self, indices: Tensor) -> None:
        if len(indices) != self._captured_size:
            self._update(indices)
        elif self._warm_steps < STEPS_BEFORE_CAPTURE:
            self._warm_up(indices)
        else:
            graph, slot = self._graph = self._graph or self._capture(indices.clone())
            slot.copy_(indices)
            graph.replay()

    def _update(self, indices: Tensor, remnant: int = 0) -> None:
        """With a `remnant`, only that many last samples count, each as one of a full batch."""
        problem = self._problem
        inputs, targets = problem.batch(indices)
        self.optimizer.zero_grad(set_to_none=True)
        with self._hardware.autocast():
            logits = problem.model(inputs)
        if remnant:
            logits, targets = logits[-remnant:], targets[-remnant:]
        losses = problem.loss(logits.float(), targets)
        (losses.sum() / self._batch_size if remnant else losses.mean()).backward()
        if self._clip:
            nn.utils.clip_grad_norm_(problem.model.parameters(), self._clip)
        self.optimizer.step()
        with torch.no_grad():
            self._totals += torch.stack([losses.sum(), problem.metric(logits, targets).sum()])

    def _warm_up(self, indices: Tensor) -> None:
        """A real step, on a side stream as capturing demands."""
        side, main = torch.cuda.Stream(), torch.cuda.current_stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            self._update(indices)
        main.wait_stream(side)
        self._warm_steps += 1

    def _capture(self, slot: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self._update(slot)
        return graph, slot
