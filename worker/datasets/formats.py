"""Finds out what is at a location. A format is one function, listed in `FORMATS`."""

from collections.abc import Callable
from pathlib import Path

from stepwell.errors import InputError
from stepwell.worker.datasets.npz import read_npz
from stepwell.worker.datasets.parquet import read_parquet
from stepwell.worker.datasets.source import Request, Source
from stepwell.worker.datasets.tree import Tree, tree_at

FORMATS: tuple[Callable[[Tree, Request], Source | None], ...] = (read_parquet, read_npz)
"""Each returns None for files that are not its own. The first to answer wins."""


def source_at(location: str, downloads: Path, request: Request) -> Source:
    if location == "fashion-mnist-sample":
        path = Path(__file__).parent / "bundled" / "fashion-mnist-sample.npz"
    else:
        path = Path(location).expanduser()
        request.check_allowed(path, location)
    if not path.exists():
        raise InputError(f"There is no file or folder at {location}.")
    tree = tree_at(path, request)
    for read in FORMATS:
        if source := read(tree, request):
            return source
    raise InputError(f"{location} holds no Parquet or .npz files.")
