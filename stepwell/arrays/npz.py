"""Reads .npz and .npy files, with a message for whatever is wrong in them."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from stepwell.arrays.importing import as_text
from stepwell.curriculum.scores import row_slices
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError
from stepwell.tables import listed, plain

NPZ_ERRORS = (BadZipFile, EOFError, RuntimeError, TokenError, ValueError, zlib.error)
"""What NumPy and zipfile raise for a damaged file."""


class NpzFile:
    """An .npz file's arrays by name, or an .npy file's as `logits`. Nothing is unpickled."""

    def __init__(self, path: Path) -> None:
        self.file = path.name
        with self._explained("logits"), ExitStack() as stack:
            self._file = stack.enter_context(path.open("rb"))
            self._archive = ZipFile(self._file) if self._file.read(2) == b"PK" else None
            names = self._archive.namelist() if self._archive else ["logits"]
            self._members = {name.removesuffix(".npy"): name for name in names}
            self._open = stack.pop_all()
        self.keys = list(self._members)

    def __enter__(self) -> "NpzFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def key(self, *names: str) -> str | None:
        """The file's spelling of the first of `names` that it has."""
        return next((key for name in names for key in self.keys if plain(key) == plain(name)), None)

    def need(self, *names: str) -> str:
        if (key := self.key(*names)) is None:
            wanted = " or ".join(f"“{name}”" for name in names)
            has = listed(self.keys, 12) or "none"
            raise InputError(f"{self.file} needs an array called {wanted}; it has {has}.")
        return key

    def where(self, key: str) -> str:
        return f"{self.file}, array “{key}”"

    def logits(self, key: str) -> "NpyRows | Array":
        """They can be read until this file is closed."""
        with self._explained(key):
            logits = open_rows(self._member(key))
        if logits.dtype.kind not in "fiu" or logits.ndim != 2 or not len(logits):
            raise self._misshapen(key, logits, "logits are numbers of shape (samples, classes)")
        if logits.shape[1] < 2:
            raise self._misshapen(key, logits, "logits need a column for each of 2 or more classes")
        with self._explained(key):
            for rows in row_slices(logits):
                if len(bad := np.flatnonzero(~np.isfinite(logits[rows]).all(axis=1))):
                    where = f"{self.where(key)}, row {rows.start + bad[0]}"
                    raise InputError(f"{where}: a logit is NaN or infinite.")
        return logits.astype(np.float64 if logits.dtype.itemsize > 4 else np.float32, copy=False)

    def column(self, key: str, length: int) -> Array:
        values = self.load(key)
        if values.shape not in ((length,), (length, 1)):
            raise self._misshapen(key, values, f"the logits call for {length:,} values")
        return values.ravel()

    def texts(self, key: str, length: int) -> list[str]:
        values = self.column(key, length).tolist()
        return [as_text(v.decode(errors="replace") if type(v) is bytes else str(v)) for v in values]

    def labels(self, key: str, length: int, class_count: int) -> Ints:
        labels = self.column(key, length)
        if labels.dtype.kind not in "fiub":
            raise self._misshapen(key, labels, "labels are whole numbers")
        if len(bad := np.flatnonzero(~np.isin(labels, np.arange(class_count)))):
            raise InputError(
                f"{self.where(key)}, row {bad[0]}: the label {labels[bad[0]]} is not one of the "
                f"logits' columns, 0 to {class_count - 1}."
            )
        return labels.astype(np.int64)

    def _misshapen(self, key: str, values: "NpyRows | Array", rule: str) -> InputError:
        return InputError(
            f"{self.where(key)} is {values.dtype} of shape {values.shape}, but {rule}."
        )

    def load(self, key: str) -> Array:
        with self._explained(key):
            return np.asarray(npy.read_array(self._member(key), allow_pickle=False))

    def _member(self, key: str) -> IO[bytes]:
        self._file.seek(0)
        return self._archive.open(self._members[key]) if self._archive else self._file

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.file} cannot be read: {error.strerror or error}.") from error
        except MemoryError as error:
            raise InputError(f"{self.file} is too large for this machine's memory.") from error
        except NPZ_ERRORS as error:
            if "Object arrays" in str(error):
                raise InputError(
                    f"{self.where(key)} holds pickled Python objects, which Stepwell "
                    "does not load; save it as an array of numbers or text."
                ) from error
            raise InputError(
                f"{self.file} is damaged, or was not written by numpy.savez or numpy.save."
            ) from error


class NpyRows:
    """A table that is read by slices, since a mapped file's pages count as memory in use."""

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
        """`file` stands at the first row."""
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)
        self._file, self._start, self._stored = file, file.tell(), dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(len(self))
        size = self.shape[1] * self._stored.itemsize
        self._file.seek(self._start + start * size)
        flat = np.frombuffer(self._file.read((stop - start) * size), self._stored)
        return flat.reshape(stop - start, self.shape[1]).astype(self.dtype, copy=False)

    def astype(self, dtype: DTypeLike, copy: bool = False) -> "NpyRows":
        self.dtype = np.dtype(dtype)
        return self


def open_rows(file: IO[bytes]) -> NpyRows | Array:
    """Anything but a table of numbers that is stored row after row is read whole."""
    if npy.read_magic(file) == (1, 0):
        shape, by_columns, dtype = npy.read_array_header_1_0(file)
        if len(shape) == 2 and dtype.kind in "fiu" and not by_columns:
            return NpyRows(file, shape, dtype)
    file.seek(0)
    return np.asarray(npy.read_array(file, allow_pickle=False))
