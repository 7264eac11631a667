"""LXMERT (Tan and Bansal, EMNLP 2019), from the optional `transformers` package."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from stepwell.errors import InputError
from stepwell.worker.models.vqa import VqaBatch

MOST_TOKENS = 20


class Lxmert(nn.Module):
    def __init__(self, encoder: Any, answers: int, dropout: float) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.config.hidden_size
        self.hidden = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.LayerNorm(2 * width), nn.Dropout(dropout)
        )
        self.head = nn.Linear(2 * width, answers)

    def forward(self, batch: VqaBatch) -> Tensor:
        tokens, regions, boxes, image = batch
        encoded = self.encoder(tokens, regions[image], boxes[image], attention_mask=tokens != 0)
        logits: Tensor = self.head(self.hidden(encoded.pooled_output))
        return logits


def small_encoder(tokens: Tensor, words: int, regions: int, width: int) -> tuple[Any, Tensor]:
    """A new encoder of two language layers, one vision and one cross layer, and its tokens."""
    package = _transformers()
    config = package.LxmertConfig(
        vocab_size=words + 1, hidden_size=width, intermediate_size=4 * width,
        num_attention_heads=width // 64 if width % 64 == 0 else 1, l_layers=2, r_layers=1,
        x_layers=1, visual_feat_dim=regions, max_position_embeddings=MOST_TOKENS,
        # The usual 0.02 suits a width of 768. A narrow model would start blind to the image.
        initializer_range=0.02 * (768 / width) ** 0.5,
    )  # fmt: skip
    # The answer is read off the first token, which is one more word.
    return package.LxmertModel(config), nn.functional.pad(tokens, (1, 0), value=words)


def pretrained_encoder(weights: str, questions: Sequence[str], regions: int) -> tuple[Any, Tensor]:
    """By its name on the Hugging Face Hub or from a folder, with its tokenizer's tokens."""
    package = _transformers()
    try:
        encoder, loading = package.LxmertModel.from_pretrained(weights, output_loading_info=True)
        tokenizer = package.BertTokenizer.from_pretrained(weights)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"The weights “{weights}” are no folder on this worker, and could not be downloaded "
            "from the Hugging Face Hub."
        ) from error
    if loading["missing_keys"] or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"“{weights}” does not hold a whole LXMERT model with its tokenizer.")
    if (width := encoder.config.visual_feat_dim) != regions:
        raise InputError(
            f"“{weights}” reads regions of {width:,} numbers, and these have {regions:,}. Import "
            "bottom-up features, or choose a backbone of that width, such as resnet50.a1_in1k."
        )
    options = {"max_length": MOST_TOKENS, "padding": "max_length", "truncation": True}
    return encoder, torch.tensor(tokenizer(list(questions), **options)["input_ids"])


def _transformers() -> Any:
    if find_spec("transformers") is None:
        raise InputError("lxmert needs an extra on the worker: `pip install 'stepwell[lxmert]'`.")
    import transformers

    return transformers
