"""What every modality says and does. The defaults are those of a classification dataset."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from stepwell.arrays.appendable import Blobs
from stepwell.arrays.files import Files
from stepwell.arrays.snapshot import Snapshot, Split
from stepwell.curriculum.types import Array, Ints


class ModelFacts(NamedTuple):
    about: str
    cpu_seconds: float
    """To train on one sample with one thread: the guess until a run has been timed.

    A worker times only the smallest model, so the ratios between models are what counts.
    """
    gpu_seconds: float
    """The same on a recent card, as a rough guess."""


@dataclass(frozen=True)
class Reader(ABC):
    """Reads a dataset's stored samples. A `sample` is an id, not a position in a split."""

    files: Files
    snapshot: Snapshot
    classes: Sequence[str] = ()

    def targets(self, split: Split) -> Array:
        """What a model should say of each sample."""
        return split.labels

    def target_name(self, target: int) -> str:
        return self.classes[target]

    def image_row(self, sample: int) -> int | None:
        """The row of the snapshot's `inputs` that shows the sample, if it has an image."""
        return None

    def text(self, sample: int) -> str | None:
        return None

    def card_fields(self, sample: int) -> dict[str, Any]:
        """What a sample's card shows beside its thumbnail and its label."""
        return {}

    def test_levels(self) -> tuple[list[str], Ints] | None:
        """The names of the test set's own levels, and each sample's, from 1, if it has any."""
        return None

    def unanswerable(self, min_answer_count: int) -> Array | None:
        """A mask of the training samples that no model could get right, if there can be any."""
        return None

    def types_overview(self) -> dict[str, Any] | None:
        """Where labels are types and not classes, what the dataset's page says of each."""
        return None

    @abstractmethod
    def export(self, path: Path, dataset_name: str, file_names: Blobs) -> None:
        """Write the samples as they are trained on, in order and with their labels."""


class Modality(ABC):
    name: str
    """The plural of the word for a sample, and the name of the modality's files."""
    reader: type[Reader]
    label_name = "class"
    level_name = "level"
    no_image = "This sample has no image."

    classifies = True
    """A sample's label is the class to predict. Such labels can be reviewed and browsed by score,
    and a run elsewhere can log its predictions."""
    partial_credit = False
    """A test result runs from 0 to 1, rather than being right or wrong."""
    has_text = False
    """Its samples can be searched for words, and their tables have a text column."""
    sharp_thumbnails = False
    """Thumbnails come from the copy kept at import, rather than from the training pixels."""

    teachers: tuple[str, ...] = ("trained", "probe", "uploaded")
    """The kinds of teacher that can score it."""
    subjects: ClassVar[Mapping[str, str]]
    """What a study of it can order, each with the words for that."""
    models: ClassVar[Mapping[str, ModelFacts]] = {}
    """From the smallest. Without any, every arm is trained elsewhere and logged."""

    def has_model(self, model: str) -> bool:
        return model in self.models

    def facts_of(self, model: str) -> ModelFacts:
        """Until it has been timed, a plug-in is taken to cost what the smallest model does."""
        return self.models.get(model) or next(iter(self.models.values()))

    def has_smaller_model(self, model: str) -> bool:
        """Whether a slow study should be advised to take a small model."""
        return False

    def has_pretrained_alternative(self, model: str) -> bool:
        """Whether a study with few updates should be advised to take a pretrained model."""
        return False
