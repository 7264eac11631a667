"""What the user chooses when adding a dataset."""

from dataclasses import dataclass

NAMED: dict[str, str] = {
    "fashion-mnist-sample": "6,000 + 2,000 Fashion-MNIST images; bundled, so it needs no download",
    "cifar10": "CIFAR-10: 50,000 + 10,000 colour photos of 32×32 pixels in 10 classes",
    "cifar100": "CIFAR-100: 50,000 + 10,000 colour photos of 32×32 pixels in 100 classes",
    "mnist": "MNIST: 60,000 + 10,000 grey handwritten digits of 28×28 pixels",
    "fashion-mnist": "Fashion-MNIST: 60,000 + 10,000 grey clothes of 28×28 pixels in 10 classes",
    "svhn": "SVHN: 73,257 + 26,032 colour digits of 32×32 pixels from house numbers",
}
"""The datasets that are added by name instead of by path."""


@dataclass(frozen=True)
class ImportOptions:
    limit_train: int | None = None
    limit_test: int | None = None
    size: int | None = None
    """The side in pixels of the square that images are trained at; by default it suits them."""
    train_labels: str | None = None
    """The path of a table whose labels replace those of the training samples."""
    file_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
