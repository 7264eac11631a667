"""Visual question answering: a batch is tokens and regions, and a target is each answer's score."""

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stepwell.arrays.questions import Questions
from stepwell.arrays.snapshot import Split
from stepwell.curriculum.answers import answer_scores, vocabulary
from stepwell.curriculum.types import Array, Ints
from stepwell.study.plans import Answering, Plan
from stepwell.study.weights import check_weights
from stepwell.worker.modalities.images import SHARE_OF_FREE_MEMORY
from stepwell.worker.models import lxmert
from stepwell.worker.models.vqa import RECURRENT, WORD_WIDTH, Asked
from stepwell.worker.training.hardware import Hardware
from stepwell.worker.training.regions import Regions

EVALUATION_BATCH = {"cpu": 128, "gpu": 1024}
RAREST = 1e-6


class QuestionProblem:
    def __init__(
        self,
        plan: Plan,
        splits: Mapping[str, Split],
        questions: Questions,
        features: Sequence[Array],
        hardware: Hardware,
    ) -> None:
        settings, train, device = (
            plan.answering or Answering(),
            splits["train"].ids,
            hardware.device,
        )
        self.answers = vocabulary(questions["answer"][train], settings.min_answer_count)
        """The dataset's number of each answer that the model can give."""
        count, own = len(self.answers), "features" in questions
        shards = [questions["features"]] if own else features
        shards = [] if plan.recipe.model == "question-only" else shards
        model, tokens, words = _model(plan, questions, train, shards, count)
        self.model: nn.Module = model
        names = [questions.answer_names[answer].decode() for answer in self.answers]
        self.notes = {"answers": json.dumps(names), "words": json.dumps(words)}

        # An answer that the model cannot give gets one more column, which is then cut off.
        given, scores = questions["answers"], answer_scores(questions["answers"])
        columns = np.where(
            np.isin(given, self.answers), np.searchsorted(self.answers, given), count
        )
        self._start_at_priors(columns[train], scores[train])
        self.model.to(device)

        size = sum(shard.nbytes for shard in shards)
        fits = hardware.is_cuda and size < SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]
        self.resident = fits and plan.recipe.model in RECURRENT
        self._home, self._device = device if fits else torch.device("cpu"), device
        boxes = questions["boxes"] if own else None
        self._regions = Regions(shards, boxes, device, fits) if shards else None
        self._rows = self._held(questions["region" if own else "image"].astype(np.int64))
        self._tokens, self._columns = tokens.to(self._home), self._held(columns)
        self._scores = self._held(scores)
        self._ids = {name: self._held(split.ids) for name, split in splits.items()}

    def indices(self, samples: Ints, epoch: int) -> Tensor:
        return self._ids["train"][self._held(samples)]

    def batch(self, indices: Tensor, share_images: bool = False) -> tuple[Asked, Tensor]:
        tokens, columns, scores = (
            each[indices].to(self._device) for each in (self._tokens, self._columns, self._scores)
        )
        targets = scores.new_zeros(len(indices), len(self.answers) + 1).scatter_(1, columns, scores)
        rows, image = self._rows[indices], slice(None)
        if share_images:
            rows, image = rows.unique(return_inverse=True)
        seen = self._regions.gather(rows) if self._regions else (scores[:0],) * 2
        return Asked(tokens, *seen, image), targets[:, :-1]

    def batches(self, split: str) -> Iterator[tuple[Asked, Tensor]]:
        """In a split's own order, an image's questions usually stand together."""
        on_cpu = self._device.type == "cpu"
        parts = self._ids[split].split(EVALUATION_BATCH["cpu" if on_cpu else "gpu"])
        return (self.batch(part, share_images=on_cpu) for part in parts)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        each = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return each.sum(dim=1)

    def metric(self, logits: Tensor, targets: Tensor) -> Tensor:
        return targets.gather(1, logits.argmax(dim=1, keepdim=True))[:, 0]

    def _held(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._home)

    def _start_at_priors(self, columns: Ints, scores: Array) -> None:
        """Else the first epoch's fall in loss, the same for every task, swamps their difficulty."""
        repeats = np.stack([(columns == one[:, None]).sum(axis=1) for one in columns.T], axis=1)
        totals = np.bincount(columns.ravel(), (scores / repeats).ravel(), len(self.answers) + 1)
        bias = self.model.get_parameter("head.bias")
        with torch.no_grad():
            bias.copy_(torch.tensor(totals[:-1] / len(columns)).logit(RAREST))


def _model(
    plan: Plan, questions: Questions, train: Ints, shards: Sequence[Array], answers: int
) -> tuple[nn.Module, Tensor, list[str]]:
    """With every question's tokens, and the words that they count into."""
    recipe, settings = plan.recipe, plan.answering or Answering()
    regions = shards[0].shape[2] if shards else 0
    if settings.weights:
        check_weights(settings.weights, settings.revision)
        text = [questions.text[sample].decode() for sample in range(len(questions.text))]
        encoder, tokens = lxmert.pretrained_encoder(settings.weights, text, regions)
        return lxmert.Lxmert(encoder, answers, recipe.dropout), tokens, []
    tokens, vectors, words = _words(questions, train)
    if recipe.model == "lxmert":
        encoder, tokens = lxmert.small_encoder(tokens, len(words), regions, settings.width)
        return lxmert.Lxmert(encoder, answers, recipe.dropout), tokens, words
    network = RECURRENT[recipe.model](vectors, regions, settings.width, answers, recipe.dropout)
    return network, tokens, words


def _words(questions: Questions, train: Ints) -> tuple[Tensor, Tensor, list[str]]:
    """Token 0 pads, and 1 is any word that neither training nor GloVe has."""
    tokens = questions["tokens"]
    known = np.zeros(len(questions.words) + 1, dtype=bool)
    known[tokens[train]] = True
    glove = (
        questions["glove"] if "glove" in questions else np.full((len(known), WORD_WIDTH), np.nan)
    )
    taught = np.isfinite(glove[:, 0])
    kept = np.flatnonzero((known | taught)[1:]) + 1
    numbers = np.ones(len(known), dtype=np.int64)
    numbers[0], numbers[kept] = 0, np.arange(len(kept)) + 2
    vectors = torch.randn(len(kept) + 2, glove.shape[1])
    vectors *= float(glove[taught].std()) if taught.any() else 1
    vectors[:2], vectors[numbers[taught]] = 0, torch.tensor(glove[taught], dtype=torch.float32)
    words = ["", "?", *(questions.words[word - 1].decode() for word in kept.tolist())]
    return torch.from_numpy(numbers[tokens]), vectors, words
