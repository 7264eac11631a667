import gzip
import pickle
import shutil
import struct
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
from scipy.io import savemat

from stepwell.arrays.importing import NAMED
from stepwell.worker.importers.published import DOWNLOADS

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), dtype=np.uint8)
LABELS = [*range(10), 3, 0]
DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def write_idx(root, maker, suffix=".gz"):
    (folder := root / maker / "raw").mkdir(parents=True)
    pack = gzip.compress if suffix else bytes
    for split, rows in (("train", slice(10)), ("t10k", slice(10, None))):
        images, labels = IMAGES[rows, :28, :28, 0], bytes(LABELS[rows])
        header = struct.pack(">4I", 0x803, *images.shape)
        (folder / f"{split}-images-idx3-ubyte{suffix}").write_bytes(pack(header + images.tobytes()))
        header = struct.pack(">2I", 0x801, len(labels))
        (folder / f"{split}-labels-idx1-ubyte{suffix}").write_bytes(pack(header + labels))


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes alike as byte strings, as the published CIFAR files have them."""

    def save(self, value, save_persistent_id=True):
        if not isinstance(value, str | bytes):
            return super().save(value, save_persistent_id)
        data = value.encode() if isinstance(value, str) else value
        short = len(data) < 256
        return self.write(
            struct.pack("<cB" if short else "<ci", b"U" if short else b"T", len(data)) + data
        )


def write_cifar(root, fine=False, extra=None):
    (folder := root / ("cifar-100-python" if fine else "cifar-10-batches-py")).mkdir(parents=True)
    prefix = "fine_" if fine else ""
    batches = {f"data_batch_{n + 1}": slice(2 * n, 2 * n + 2) for n in range(5)}
    batches = {"train": slice(10)} if fine else batches
    batches["test" if fine else "test_batch"] = slice(10, None)
    files = {
        name: {
            "batch_label": name,
            f"{prefix}labels": LABELS[rows],
            "coarse_labels": [19] * len(LABELS[rows]),
            "data": IMAGES[rows].transpose(0, 3, 1, 2).reshape(-1, 3072),
            "filenames": extra or ["a.png"],
        }
        for name, rows in batches.items()
    }
    meta = {"num_cases_per_batch": 2, f"{prefix}label_names": list("jihgfedcba"), "num_vis": 3072}
    files["meta" if fine else "batches.meta"] = meta
    for name, fields in files.items():
        with (folder / name).open("wb") as file:
            (pickle.Pickler(file, 4) if fine or extra else Python2Pickler(file, 2)).dump(fields)


def write_svhn(root):
    root.mkdir(exist_ok=True)
    for split, rows in (("train", slice(10)), ("test", slice(10, None))):
        labels = np.array([[label or 10] for label in LABELS[rows]], dtype=np.uint8)
        savemat(root / f"{split}_32x32.mat", {"X": IMAGES[rows].transpose(1, 2, 3, 0), "y": labels})


LAYOUTS = {
    "cifar10": (write_cifar, "j", IMAGES),
    "cifar100": (lambda root: write_cifar(root, fine=True), "j", IMAGES),
    "mnist": (lambda root: write_idx(root, "MNIST", ""), "0", IMAGES[:, :28, :28, :1]),
    "fashion-mnist": (
        lambda root: write_idx(root, "FashionMNIST"),
        "T-shirt/top",
        IMAGES[:, :28, :28, :1],
    ),
    "svhn": (write_svhn, "0", IMAGES),
}


def check(result, name):
    _, first_class, images = LAYOUTS[name]
    assert (result.snapshot.sizes, result.classes[0]) == ({"train": 10, "test": 2}, first_class)
    assert [result.classes.index(label) for _, label in result.train + result.test] == LABELS
    assert np.array_equal(result.images, images)


@pytest.fixture(autouse=True)
def torchvision(monkeypatch):
    """Stands in for the library, offline until a test says otherwise."""

    def offline(root, download, split=None):
        (Path(root) / "half.tar.gz").write_bytes(b"half")
        raise URLError("no route")

    datasets = SimpleNamespace(
        **{download.torchvision_class: offline for download in DOWNLOADS.values()}
    )
    monkeypatch.setitem(sys.modules, "torchvision", SimpleNamespace(datasets=datasets))
    return datasets


@pytest.mark.parametrize("name", sorted(NAMED.keys() - {"fashion-mnist-sample"}))
def test_earlier_downloads_serve_by_name_and_by_path(desk, name):
    LAYOUTS[name][0](desk.downloads)
    check(desk.add(name), name)
    check(desk.add(desk.downloads), name)


def test_a_download_is_kept_for_the_next_time(desk, torchvision):
    torchvision.CIFAR10 = lambda root, download: write_cifar(Path(root))
    check(desk.add("CIFAR-10"), "cifar10")
    del torchvision.CIFAR10
    check(desk.add("cifar10"), "cifar10")
    assert [path.name for path in desk.downloads.iterdir()] == ["cifar-10-batches-py"]


def test_offline_the_message_says_how_to_supply_the_files_and_that_works(desk):
    assert f"put cifar-10-python.tar.gz into {desk.downloads}" in desk.refusal("cifar10")
    assert not list(desk.downloads.iterdir())
    write_cifar(folder := desk.folder())
    shutil.make_archive(desk.downloads / "cifar-10-python", "gztar", folder)
    check(desk.add("cifar10"), "cifar10")


def test_nothing_in_a_cifar_file_runs(desk):
    class Trace:
        def __reduce__(self):
            return (desk.root / "ran").mkdir, ()

    write_cifar(folder := desk.folder(), extra=Trace())
    check(desk.add(folder), "cifar10")
    assert not (desk.root / "ran").exists()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("cifar10", "cifar-10-batches-py/data_batch_3"),
        ("fashion-mnist", "FashionMNIST/raw/train-images-idx3-ubyte.gz"),
        ("mnist", "MNIST/raw/t10k-labels-idx1-ubyte"),
        ("svhn", "test_32x32.mat"),
    ],
)
def test_a_cut_file_is_refused_by_name(desk, name, file):
    LAYOUTS[name][0](desk.downloads)
    path = desk.downloads / file
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    assert path.name in desk.refusal(name)


@pytest.mark.parametrize("place", [144, 184])
def test_a_mat_file_on_which_scipy_raises_or_crashes_is_refused(desk, place):
    write_svhn(desk.downloads)
    path = desk.downloads / "train_32x32.mat"
    path.write_bytes(path.read_bytes()[:place] + b"\xff" + path.read_bytes()[place + 1 :])
    assert "train_32x32.mat in downloads is damaged" in desk.refusal("svhn")


def test_a_folder_of_several_datasets_or_part_of_one_is_refused(desk):
    write_cifar(desk.downloads)
    write_idx(desk.downloads, "MNIST")
    assert "There are several datasets" in desk.refusal(desk.downloads)
    (desk.downloads / "cifar-10-batches-py/test_batch").unlink()
    assert "test_batch is missing" in desk.refusal("cifar10")


def test_the_bundled_sample_needs_no_download(desk):
    result = desk.add("fashion-mnist-sample", limit_train=100, limit_test=10)
    assert (result.snapshot.shape, len(result.classes)) == ([28, 28, 1], 10)
    assert result.train[0][1] == result.test[0][1] == "Ankle boot"


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_the_real_fashion_mnist_files_begin_as_the_bundled_sample_does(desk):
    limits = {"limit_train": 100, "limit_test": 100}
    real, bundled = desk.add(DEBIAN, **limits), desk.add("fashion-mnist-sample", **limits)
    assert (real.snapshot, real.classes) == (bundled.snapshot, bundled.classes)
