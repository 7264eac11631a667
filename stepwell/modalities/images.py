"""Labelled images."""

from pathlib import Path
from typing import ClassVar
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from stepwell.arrays.appendable import Blobs
from stepwell.modalities.base import Modality, ModelFacts, Reader

TIMM = "timm/"
CHUNK_BYTES = 1 << 24

MODELS = {
    "small-cnn": ModelFacts("Four small convolutions, for laptops.", 4.0e-4, 4e-6),
    "resnet18": ModelFacts("ResNet-18, with a 3×3 stem for small images.", 3.2e-2, 2e-5),
    "vgg16": ModelFacts("VGG-16 with batch norm and one linear layer.", 2.0e-2, 2e-5),
}
"""Their seconds are for 32×32 pixels."""
PRETRAINED = {
    "timm/resnet18.a1_in1k": ModelFacts(
        "ResNet-18 pretrained on ImageNet. Any timm model can be written timm/<name>.", 3.7e-3, 2e-5
    ),
}
"""Suggestions. The first one's costs stand in for those of every other pretrained model."""


def is_pretrained(model: str) -> bool:
    return model.startswith(TIMM)


class ImageReader(Reader):
    def image_row(self, sample: int) -> int:
        return int(sample)

    def export(self, path: Path, dataset_name: str, file_names: Blobs) -> None:
        """An .npz file, written a piece at a time."""
        small = {"classes": np.array(self.classes)}
        with ZipFile(path, "w") as archive:
            for name in self.snapshot.splits:
                split = self.snapshot.open(self.files, name)
                small[f"{name}_labels"] = split.labels.astype(np.int64)
                small[f"{name}_files"] = np.array([file_names[n].decode() for n in split.ids])
                with archive.open(f"{name}_images.npy", "w", force_zip64=True) as file:
                    shape = (len(split.ids), *split.inputs.shape[1:])
                    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
                    npy.write_array_header_1_0(file, header)
                    rows = max(1, CHUNK_BYTES // split.inputs[0].size)
                    for start in range(0, len(split.ids), rows):
                        file.write(split.inputs[split.ids[start : start + rows]].tobytes())
            for name, array in small.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    npy.write_array(file, array, allow_pickle=False)


class Images(Modality):
    name, reader = "images", ImageReader
    subjects: ClassVar = {"samples": "single images", "classes": "classes of images"}
    models = MODELS | PRETRAINED

    def has_model(self, model: str) -> bool:
        return model in MODELS or is_pretrained(model)

    def facts_of(self, model: str) -> ModelFacts:
        if is_pretrained(model):
            return PRETRAINED.get(model) or next(iter(PRETRAINED.values()))
        return super().facts_of(model)

    def has_smaller_model(self, model: str) -> bool:
        return model != next(iter(MODELS))

    def has_pretrained_alternative(self, model: str) -> bool:
        return not is_pretrained(model)
