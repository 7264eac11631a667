"""The datasets that are added by name: from the package, from earlier downloads, or downloaded."""

import socket
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from stepwell.arrays.importing import NAMED
from stepwell.errors import InputError
from stepwell.tables import plain
from stepwell.worker.importers.published import IDX
from stepwell.worker.importers.tree import FileTree

TIMEOUT_SECONDS = 30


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
