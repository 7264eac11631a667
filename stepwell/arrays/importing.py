"""What the user chooses when adding a dataset."""

from dataclasses import dataclass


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
