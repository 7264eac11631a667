"""The arrays, tensors and lists that a user's own code hands over, checked."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from stepwell.curriculum.scores import looks_like_probabilities, row_slices
from stepwell.curriculum.types import Array, Floats, Ints
from stepwell.errors import InputError

Values = Any
"""A NumPy array, a torch tensor on any device, or a list."""
FileList = Iterable[Any]
"""Paths, or pairs that start with one, as in `ImageFolder.samples`."""


def as_array(given: Values, what: str) -> Array:
    if hasattr(given, "detach"):
        # NumPy has no bfloat16.
        narrow = given.is_floating_point() and given.element_size() < 4
        given = (given.float() if narrow else given).detach().cpu()
    try:
        return np.asarray(given)
    except (ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"The {what} must be one array. Join their batches first.") from error


def as_column(given: Values, what: str, count: int | None = None) -> Array:
    values = as_array(given, what)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1 or not len(values) or count not in (None, len(values)):
        wanted = "each sample" if count is None else f"each of {count:,} samples"
        raise InputError(f"The {what} have the shape {values.shape}, not one value for {wanted}.")
    return values


def as_numbers(given: Values, what: str, count: int | None = None) -> Floats:
    values = as_column(given, what, count)
    if values.dtype.kind not in "fiub":
        raise InputError(f"The {what} must be numbers, not {values.dtype}.")
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(f"The {what} have {values[row]} at index {row}.")
    return values.astype(np.float64)


def as_indices(given: Values, what: str, below: int, count: int | None = None) -> Ints:
    values = as_numbers(given, what, count)
    for row in np.flatnonzero((values < 0) | (values >= below) | (values % 1 != 0))[:1]:
        raise InputError(
            f"The {what} have {values[row]:g} at index {row}, not a whole number from "
            f"0 to {below - 1}."
        )
    return values.astype(np.int64)


def as_groups(given: Values, what: str, count: int | None = None) -> tuple[Ints, list[str]]:
    """Numbers or names, as numbers from 0 in sorted order, with the name of each."""
    values = as_column(given, what, count)
    if values.dtype.kind == "f":
        values = as_indices(values, what, 2**31)
    values = values.astype(str) if values.dtype == object else values
    names, codes = np.unique(values, return_inverse=True)
    return codes, list(map(str, names.tolist()))


def as_logits(given: Values, count: int | None = None) -> Array:
    logits = as_array(given, "logits")
    if logits.dtype.kind not in "fiu" or logits.ndim != 2 or logits.shape[1] < 2 or not len(logits):
        raise InputError(
            f"The logits are {logits.dtype} of shape {logits.shape}, not numbers of shape "
            "(samples, classes). For a single logit z of class 1, give the two columns 0 and z."
        )
    if count not in (None, len(logits)):
        raise InputError(f"There are logits of {len(logits):,} samples, and labels of {count:,}.")
    if not all(np.isfinite(logits[rows]).all() for rows in row_slices(logits)):
        raise InputError("A logit is NaN or infinite.")
    if looks_like_probabilities(logits):
        raise InputError("These are probabilities, as every row sums to 1. Give their logarithm.")
    return logits


def as_names(files: FileList) -> list[str]:
    firsts = (file[0] if isinstance(file, tuple | list) else file for file in files)
    return [os.fspath(file) if isinstance(file, os.PathLike) else str(file) for file in firsts]
