"""NumPy's .npz files, read one image at a time and never unpickled."""

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from stepwell.arrays.importing import as_text, split_mentioned, split_named
from stepwell.arrays.npz import NPZ_ERRORS
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError
from stepwell.tables import listed
from stepwell.worker.importers.class_names import class_names
from stepwell.worker.importers.pictures import white_level
from stepwell.worker.importers.source import Context, Part, Sample, Source
from stepwell.worker.importers.tree import FileTree

ROLES = {
    "images": ("images", "image", "imgs", "x", "data", "inputs"),
    "labels": ("labels", "label", "y", "targets", "target"),
    "files": ("files", "filenames", "paths", "names"),
    "classes": ("classes", "classnames", "labelnames", "targetnames"),
}


class Member:
    """One array of an .npz file, known by its header."""

    def __init__(self, path: Path, entry: str, context: Context) -> None:
        self._path, self._entry, self._scratch = path, entry, context.scratch
        self.where = f"{path.name}, array “{entry.removesuffix('.npy')}”"
        with self._opened() as file:
            self.shape, self._by_column, self.dtype = _header(file)
            self._start = file.tell()
        if self.dtype.hasobject:
            raise InputError(
                f"{self.where} holds pickled Python objects, which Stepwell does not load; "
                "save it as an array of numbers or text."
            )
        context.add_unpacked(math.prod(self.shape) * self.dtype.itemsize, path.name)

    def whole(self) -> Array:
        with self._opened() as file:
            array: Array = npy.read_array(file, allow_pickle=False)
            return np.strings.decode(array) if array.dtype.kind == "S" else array

    def rows(self, rows: Ints) -> Iterator[Array]:
        with self._opened() as file:
            if self._by_column:
                # In Fortran order an image is spread over the whole file, so the file is mapped.
                copy = Path(mkdtemp(dir=self._scratch)) / "array.npy"
                with copy.open("wb") as target:
                    shutil.copyfileobj(file, target)
                mapped = np.load(copy, mmap_mode="r", allow_pickle=False)
                yield from (np.array(mapped[row]) for row in rows)
                return
            size = math.prod(self.shape[1:]) * self.dtype.itemsize
            for row in rows:
                while gap := self._start + int(row) * size - file.tell():
                    if not file.read(min(gap, 1 << 20)):
                        raise EOFError("it is truncated")
                yield np.frombuffer(file.read(size), self.dtype).reshape(self.shape[1:])

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _archive(self._path) as archive, archive.open(self._entry) as file:
            yield file


def read_npz(tree: FileTree, context: Context) -> Source | None:
    files = tree.ending(".npz")
    if not files or not tree.is_outnumbered(files, _image_count):
        return None
    found: dict[str, dict[str, Member]] = defaultdict(dict)
    classes, unused = None, []
    for file in files:
        with _archive(tree.root / file) as archive:
            entries = archive.namelist()
        for entry in entries:
            key = entry.removesuffix(".npy")
            split = split_mentioned(key) or (files[1:] and split_mentioned(file)) or "train"
            if (role := _role(key)) is None:
                unused.append(key)
                continue
            member = Member(tree.root / file, entry, context)
            if role == "classes":
                names = [as_text(str(name)) for name in member.whole().ravel()]
                if classes not in (None, names):
                    raise InputError(f"{member.where} differs from the other list of classes.")
                classes = names
            elif (other := found[split].setdefault(role, member)) is not member:
                raise InputError(f"{other.where} and {member.where} are both {split} {role}.")
    if not any("images" in members and "labels" in members for members in found.values()):
        raise InputError(
            f"{files[0]} needs arrays called “images” and “labels”, or “train_images” and "
            f"“train_labels”; it has {listed([e.removesuffix('.npy') for e in entries], 12)}."
        )
    context.report_unused(set(tree.files) - set(files))
    if unused:
        context.warnings.append(f"These arrays are not used: {listed(unused)}.")
    for split, members in found.items():
        if "images" not in members:
            raise InputError(f"{files[0]} has {split} {next(iter(members))} but no {split} images.")
        _check_images(members["images"], context)
    scale = _scale([members["images"] for members in found.values()], context)
    parts = {split: _part(members, classes, scale) for split, members in found.items()}
    return Source(parts, classes)


def _image_count(path: Path) -> int:
    with _archive(path) as archive:
        entries = [e for e in archive.namelist() if _role(e.removesuffix(".npy")) == "images"]
        shapes = [_header(archive.open(entry))[0] for entry in entries]
    return sum(shape[0] for shape in shapes if len(shape) > 2)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)


@contextmanager
def _archive(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (OSError, *NPZ_ERRORS) as error:
        raise InputError(f"{path.name} cannot be read as an .npz file: {error}.") from error


def _role(key: str) -> str | None:
    rest = "".join(word for word in re.split(r"[\W_]+", key.casefold()) if not split_named(word))
    return next((role for role, names in ROLES.items() if rest in names), None)


def _check_images(images: Member, context: Context) -> None:
    shape = images.shape
    fits = len(shape) == 3 or (len(shape) == 4 and (shape[3] <= 4 or shape[1] <= 4))
    if not fits or 0 in shape[1:] or images.dtype.kind not in "buif":
        raise InputError(
            f"{images.where} is {images.dtype} of shape {shape}, but images are numbers of shape "
            "(N, H, W), (N, H, W, C) or (N, C, H, W)."
        )
    context.check_count(shape[0])
    height, width = shape[2:] if _channels_first(shape) else shape[1:3]
    context.limits.check("max_image_pixels", height * width, f"pixels an image in {images.where}")


def _channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[3] > 4


def _scale(arrays: list[Member], context: Context) -> float:
    """What other types than uint8 are multiplied by: one factor, so that the splits match."""
    others = [images for images in arrays if images.dtype != np.uint8]
    highest = 0.0
    for images in others:
        ceiling = 65535 if images.dtype.kind == "u" and images.dtype.itemsize == 2 else 255
        for row, image in enumerate(images.rows(np.arange(images.shape[0]))):
            if row % 1024 == 0:
                context.progress(0, 0)
            low, high = float(image.min()), float(image.max())
            if not 0 <= low <= high <= ceiling:
                raise InputError(
                    f"{images.where}, row {row}: the values run from {low:g} to {high:g}, but "
                    "pixels run from 0 to 1 or from 0 to 255; save them before normalising."
                )
            highest = max(highest, high)
    top = 1 if highest <= 1 else white_level(highest)
    if others:
        context.warnings.append(
            f"The {others[0].dtype} pixels are read as running from 0 to {top}, and kept in 8 bits."
        )
    return 255 / top


def _part(members: dict[str, Member], classes: list[str] | None, scale: float) -> Part:
    images = members["images"]
    for member in members.values():
        if member.shape[:1] != images.shape[:1]:
            raise InputError(
                f"{member.where} has shape {member.shape}, but there are {images.shape[0]} images."
            )
    labels = _labels(members["labels"], classes) if "labels" in members else [""] * images.shape[0]
    names = members["files"].whole() if "files" in members else None

    def samples(rows: Ints) -> Iterator[Sample]:
        for row, image in zip(rows, images.rows(rows), strict=True):
            if image.dtype != np.uint8:
                image = np.rint(image.astype(np.float64) * scale).astype(np.uint8)
            if _channels_first(images.shape):
                image = image.transpose(1, 2, 0)
            name = None if names is None else as_text(str(names[row])).replace("\\", "/")
            yield Sample(name, np.atleast_3d(image))

    return Part(labels, samples)


def _labels(member: Member, classes: list[str] | None) -> list[str]:
    values = member.whole()
    if values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "buif":
        one_hot = ((values == 1).sum(axis=1) == 1).all() and np.count_nonzero(values) == len(values)
        values = values.argmax(axis=1) if one_hot else values
    if values.size != len(values):
        raise InputError(f"{member.where} has shape {values.shape}, but an image takes one label.")
    return class_names(values.ravel().tolist(), classes, member.where)
