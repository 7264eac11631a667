"""CIFAR, MNIST and SVHN: downloaded by name, and read from the files that their authors publish."""

import gzip
import io
import math
import pickletools
import re
import socket
import struct
import subprocess
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from stepwell.arrays.importing import NAMED
from stepwell.curriculum.types import Array, Ints
from stepwell.errors import InputError
from stepwell.tables import listed, plain
from stepwell.worker.importers.class_names import class_names
from stepwell.worker.importers.source import Context, Part, Sample, Source
from stepwell.worker.importers.tree import FileTree

DIGITS = [str(digit) for digit in range(10)]
CLOTHES = [
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
]
CIFAR_KEY = re.compile(r"(fine_|coarse_)?label(s|_names)|data|filenames|batch_label|num_\w+")
BATCHES = [f"data_batch_{number}" for number in range(1, 6)]
IDX = [
    f"{split}-{kind}-ubyte"
    for split in ("train", "t10k")
    for kind in ("images-idx3", "labels-idx1")
]
FILES = {
    "cifar10": ["batches.meta", *BATCHES, "test_batch"],
    "cifar100": ["meta", "train", "test"],
    "idx": IDX,
    "svhn": ["train_32x32.mat", "test_32x32.mat"],
}
READ_ERRORS = (EOFError, LookupError, TypeError, ValueError, struct.error, zlib.error)
MAT_TO_NPY = """
import sys, numpy, scipy.io
found = scipy.io.loadmat(sys.stdin.buffer, variable_names=["y", "X"])
for name in "yX":
    numpy.save(sys.stdout.buffer, found[name], allow_pickle=False)
"""
TIMEOUT_SECONDS = 30


def read_published(tree: FileTree, context: Context) -> Source | None:
    """A folder is known by the first of its `FILES`."""
    kinds = {files[0]: kind for kind, files in FILES.items()}
    found = {
        (Path(file).parent, kinds[name])
        for file in tree.files
        if (name := file.rpartition("/")[2].removesuffix(".gz")) in kinds
    }
    if not found or not tree.has_few_images:
        return None
    if len(found) > 1:
        folders = listed(sorted(str(tree.root / folder) for folder, _ in found))
        raise InputError(f"There are several datasets, in {folders}; give the folder of one.")
    below, kind = found.pop()
    folder, present = tree.root / below, set(tree.files)
    paths = []
    for name in FILES[kind]:
        spellings = [name, f"{name}.gz"] if kind == "idx" else [name]
        there = [file for file in spellings if (below / file).as_posix() in present]
        if not there:
            raise InputError(f"The dataset in {folder.name} is incomplete: {name} is missing.")
        paths.append(folder / there[0])
    if kind == "idx":
        # Fashion-MNIST's files have MNIST's names, so only their folder tells them apart.
        above = [part for part in folder.parts if part != "raw"][-1:]
        fashion = "fashion" in f"{above} {Path(context.location).name}".lower()
        return _idx(paths, CLOTHES if fashion else None, context)
    return _svhn(paths) if kind == "svhn" else _cifar(paths, kind == "cifar100")


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield file
    except (OSError, *READ_ERRORS) as error:
        raise InputError(f"{path.name} in {path.parent.name} is damaged or incomplete.") from error


def _idx(paths: Sequence[Path], classes: list[str] | None, context: Context) -> Source:
    def part(images: Path, labels: Path) -> Part:
        with _reading(images) as file:
            magic, count, *shape = struct.unpack(">4I", file.read(16))
        context.check_count(count)
        context.limits.check("max_image_pixels", math.prod(shape), f"pixels in {images.name}")
        with _reading(labels) as file:
            header, numbers = struct.unpack(">2I", file.read(8)), list(file.read(count))
        if (magic, *header, len(numbers)) != (0x803, 0x801, count, count):
            raise InputError(
                f"{images.name} and {labels.name} are damaged or do not belong together."
            )

        def samples(rows: Ints) -> Iterator[Sample]:
            size = math.prod(shape)
            with _reading(images) as file:
                for row in rows:
                    file.seek(16 + int(row) * size)
                    yield Sample(None, np.frombuffer(file.read(size), np.uint8).reshape(*shape, 1))

        return Part(class_names(numbers, classes, labels.name), samples)

    return Source({"train": part(*paths[:2]), "test": part(*paths[2:])}, classes)


def _cifar(paths: Sequence[Path], fine: bool) -> Source:
    prefix = "fine_" if fine else ""
    with _reading(paths[0]) as file:
        classes = [str(name) for name in _constants(file)[f"{prefix}label_names"]]

    def batch(path: Path) -> tuple[list[str], Array]:
        with _reading(path) as file:
            fields = _constants(file)
            numbers = fields[f"{prefix}labels"]
            data = max((value for value in fields["data"] if isinstance(value, str)), key=len)
            pixels = np.frombuffer(data.encode("latin-1"), np.uint8)
            images = pixels.reshape(len(numbers), 3, 32, 32)
        return class_names(numbers, classes, path.name), images.transpose(0, 2, 3, 1)

    def part(path: Path) -> Part:
        def samples(rows: Ints) -> Iterator[Sample]:
            images = batch(path)[1]
            yield from (Sample(None, images[row]) for row in rows)

        return Part(batch(path)[0], samples)

    train = Part.joined([part(path) for path in paths[1:-1]])
    return Source({"train": train, "test": part(paths[-1])}, classes)


def _constants(file: Any) -> dict[str, list[Any]]:
    """The numbers and strings that follow each key of a CIFAR file.

    The file is a pickle of a dict. Its opcodes are only listed here, so nothing in it runs.
    """
    fields: dict[str, list[Any]] = {}
    current: list[Any] = []
    for opcode, value, _ in pickletools.genops(file):
        if not re.search("INT|STRING|BYTES|UNICODE", opcode.name):
            continue
        value = value.decode("latin-1") if isinstance(value, bytes) else value
        if isinstance(value, str) and CIFAR_KEY.fullmatch(value):
            current = fields[value] = []
        else:
            current.append(value)
    return fields


def _svhn(paths: Sequence[Path]) -> Source:
    def part(path: Path) -> Part:
        # SciPy's reader crashes its whole process on some damaged files.
        with _reading(path) as file:
            read = subprocess.run(
                [sys.executable, "-Pc", MAT_TO_NPY], stdin=file, capture_output=True
            )
            arrays = io.BytesIO(read.stdout)
            numbers, images = np.load(arrays).ravel(), np.load(arrays)
            # SVHN calls the digit 0 class 10.
            labels = class_names((numbers % 10).tolist(), DIGITS, path.name)
        if images.shape != (32, 32, 3, len(labels)) or images.dtype != np.uint8:
            raise InputError(f"{path.name} does not hold an image for each of its labels.")
        return Part(labels, lambda rows: (Sample(None, images[..., row]) for row in rows))

    return Source({"train": part(paths[0]), "test": part(paths[1])}, DIGITS)


class Download(NamedTuple):
    torchvision_class: str
    folder: str
    """Where torchvision keeps the files, below its root."""
    published: tuple[str, ...]
    """The files as their authors publish them."""


IDX_FILES = tuple(f"{name}.gz" for name in IDX)
DOWNLOADS = {
    "cifar10": Download("CIFAR10", "cifar-10-batches-py", ("cifar-10-python.tar.gz",)),
    "cifar100": Download("CIFAR100", "cifar-100-python", ("cifar-100-python.tar.gz",)),
    "mnist": Download("MNIST", "MNIST", tuple(f"MNIST/raw/{name}" for name in IDX_FILES)),
    "fashion-mnist": Download(
        "FashionMNIST", "FashionMNIST", tuple(f"FashionMNIST/raw/{name}" for name in IDX_FILES)
    ),
    "svhn": Download("SVHN", "", ("train_32x32.mat", "test_32x32.mat")),
}


def known_name(location: str) -> str | None:
    """The key of `NAMED` that `location` spells, as `CIFAR-10` and `FashionMNIST` do."""
    if "/" in location or "\\" in location:
        return None
    return next((name for name in NAMED if plain(name) == plain(location)), None)


def named_tree(name: str, downloads: Path) -> FileTree:
    if name not in DOWNLOADS:
        return FileTree(Path(__file__).parent / "bundled", [f"{name}.npz"])
    if not _present(DOWNLOADS[name], downloads):
        _download(name, downloads)
    return FileTree(downloads, _present(DOWNLOADS[name], downloads))


def _present(download: Download, root: Path) -> list[str]:
    kept = (root / download.folder).rglob("*") if download.folder else ()
    files = sorted(path.relative_to(root).as_posix() for path in kept if path.is_file())
    complete = all((root / file).is_file() for file in download.published)
    return files or (list(download.published) if complete else [])


def _download(name: str, downloads: Path) -> None:
    """Into a folder of its own, so that a broken download leaves nothing to trip over."""
    try:
        from torchvision import datasets
    except ImportError as error:
        raise InputError(
            f"Downloading {name} needs torchvision, which is not installed here. Add it on the "
            "dashboard, or run this command where a worker is: "
            "`docker compose exec worker stepwell dataset add …`."
        ) from error

    download = DOWNLOADS[name]
    downloads.mkdir(parents=True, exist_ok=True)
    # torchvision sets no timeout, so a firewall that drops packets would hang the job.
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    with TemporaryDirectory(dir=downloads) as folder:
        try:
            for split in [{"split": "train"}, {"split": "test"}] if name == "svhn" else [{}]:
                getattr(datasets, download.torchvision_class)(folder, download=True, **split)
        except (OSError, RuntimeError, HTTPException) as error:
            raise InputError(
                f"{name} could not be downloaded ({' '.join(str(error).split())}). Without a "
                f"connection, put {', '.join(download.published)} into {downloads} and try again, "
                "or give the path of a folder into which torchvision has downloaded it."
            ) from error
        finally:
            socket.setdefaulttimeout(timeout)
        for file in _present(download, Path(folder)):
            (downloads / file).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, file).replace(downloads / file)
