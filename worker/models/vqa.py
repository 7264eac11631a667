"""VQA networks. Each scores every answer from a question and the regions of its image."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

WORD_WIDTH = 300


class VqaBatch(NamedTuple):
    """A batch. For a model that sees no image, `regions` and `boxes` are empty."""

    tokens: Tensor
    """(B, T), padded with 0."""
    regions: Tensor
    """(B, R, D)."""
    boxes: Tensor
    """(B, R, 4): left, top, right and bottom, from 0 to 1."""
    image: Tensor | slice = slice(None)
    """Each question's row of the two above, where questions share their images' rows."""


def last_state(gru: nn.GRU, words: nn.Embedding, tokens: Tensor) -> Tensor:
    """The same as `gru(words(tokens))`, but each distinct word meets the input weights once.

    That is most of a narrow GRU's work on a CPU.
    """
    into, within, into_bias, within_bias = gru.parameters()
    distinct, positions = tokens.T.unique(return_inverse=True)
    width, state = gru.hidden_size, into.new_zeros(len(tokens), gru.hidden_size)
    for read in embedding(positions, linear(words(distinct), into, into_bias)):
        gates, new = read.split(2 * width, dim=1)
        state_gates, state_new = linear(state, within, within_bias).split(2 * width, dim=1)
        reset, keep = (gates + state_gates).sigmoid().chunk(2, dim=1)
        state = torch.lerp(new.addcmul(reset, state_new).tanh(), state, keep)
    return state


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(inplace=True))


class QuestionOnly(nn.Module):
    """A recurrent reader of the question and a classifier. The others add a look at the image."""

    rnn_class: type[nn.GRU | nn.LSTM] = nn.GRU

    def __init__(
        self, words: Tensor, regions: int, width: int, answers: int, dropout: float
    ) -> None:
        """`words` are the word vectors to start from, and `regions` is a region's width."""
        super().__init__()
        self.words = nn.Embedding.from_pretrained(words, freeze=False, padding_idx=0)
        self.rnn = self.rnn_class(words.shape[1], width, batch_first=True)
        self.hidden = nn.Sequential(_dense(width, 2 * width), nn.Dropout(dropout))
        self.head = nn.Linear(2 * width, answers)
        self.build_fusion(regions, width)

    def build_fusion(self, regions: int, width: int) -> None:
        self.asking = _dense(width, width)

    def fuse(self, question: Tensor, batch: VqaBatch) -> Tensor:
        fused: Tensor = self.asking(question)
        return fused

    def forward(self, batch: VqaBatch) -> Tensor:
        if isinstance(self.rnn, nn.GRU) and batch.tokens.is_cpu:
            question = last_state(self.rnn, self.words, batch.tokens)
        else:
            # Under any autocast cuDNN runs it in float16, where early words' gradients vanish.
            with torch.autocast(batch.tokens.device.type, enabled=False):
                question = self.rnn(self.words(batch.tokens))[0][:, -1]
        logits: Tensor = self.head(self.hidden(self.fuse(question, batch)))
        return logits


class UpDn(QuestionOnly):
    """Product attention over the regions, and product fusion (Anderson et al., CVPR 2018)."""

    def build_fusion(self, regions: int, width: int) -> None:
        self.keys, self.query = _dense(regions, width), _dense(width, width)
        self.weigh = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))
        self.seeing, self.asking = _dense(regions, width), _dense(width, width)

    def fuse(self, question: Tensor, batch: VqaBatch) -> Tensor:
        # w · (key × query) is key · (w × query), which needs no product for each region.
        query = (self.weigh * self.query(question))[:, :, None]
        attention = (self.keys(batch.regions)[batch.image] @ query).mT.softmax(dim=2)
        seen = (attention @ batch.regions[batch.image])[:, 0]
        fused: Tensor = self.seeing(seen) * self.asking(question)
        return fused


class San(QuestionOnly):
    """Two hops of tanh attention, each adding what it saw to the query (Yang et al., CVPR 2016)."""

    rnn_class = nn.LSTM

    def build_fusion(self, regions: int, width: int) -> None:
        self.seeing = nn.Linear(regions, width)
        self.keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(2))
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.weighs = nn.ModuleList(nn.Linear(width, 1, bias=False) for _ in range(2))

    def fuse(self, question: Tensor, batch: VqaBatch) -> Tensor:
        seen = self.seeing(batch.regions).tanh()[batch.image]
        for key, query, weigh in zip(self.keys, self.queries, self.weighs, strict=True):
            attention = weigh((key(seen) + query(question)[:, None]).tanh()).softmax(dim=1)
            question = question + (attention.mT @ seen)[:, 0]
        return question


RECURRENT: dict[str, type[QuestionOnly]] = {"updn": UpDn, "san": San, "question-only": QuestionOnly}
