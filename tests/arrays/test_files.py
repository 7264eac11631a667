import resource

import numpy as np
import pytest

from stepwell.arrays.appendable import AppendableArray, BlobArray, BlobWriter
from stepwell.arrays.files import Files


@pytest.fixture(params=["folder", "bucket"])
def url(request, tmp_path):
    return f"memory://{tmp_path.name}" if request.param == "bucket" else str(tmp_path / "files")


@pytest.fixture
def files(url, tmp_path):
    return Files(url, tmp_path / "cache")


def test_an_array_is_named_by_its_content_and_read_by_any_worker(files, url, tmp_path):
    array = np.arange(12).reshape(3, 4)
    name = files.save(array)
    assert name == files.save(np.asfortranarray(array)) != files.save(array + 1)
    loaded = Files(url, tmp_path / "another cache").load(name)
    np.testing.assert_array_equal(loaded, array)
    assert not loaded.flags.writeable


def test_a_removed_file_is_gone_and_may_be_removed_again(files):
    name = files.save(np.arange(3))
    files.remove(name)
    files.remove(name)
    with pytest.raises(FileNotFoundError):
        files.load(name)


@pytest.mark.parametrize("rows", [0, 1, 1234])
def test_a_grown_array_is_the_array_saved_whole(files, rows):
    array = np.random.default_rng(0).random((rows, 3), dtype=np.float32)
    with files.scratch() as folder:
        growing = AppendableArray(folder / "grown.npy", np.float32, (3,))
        for start in range(0, rows, 100):
            growing.extend(array[start : start + 100])
        with pytest.raises(ValueError, match="do not fit"):
            growing.extend(np.zeros((1, 4)))
        name = files.put(growing.close())
    assert name == files.save(array)
    np.testing.assert_array_equal(files.load(name), array)


def test_blobs_come_back_by_sample(files):
    blobs = [b"cat.jpg", b"", "café".encode()]
    with files.scratch() as folder:
        growing = BlobWriter(folder / "blobs.npy")
        for blob in blobs:
            growing.append(blob)
        stored = BlobArray(files, growing.store(files))
    assert [stored[sample] for sample in range(3)] == blobs


def test_an_array_that_does_not_fit_on_the_disk_is_never_stored_in_part(tmp_path):
    files, limits = Files(str(tmp_path), tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            files.save(np.arange(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not files.listing()
