import threading
import tracemalloc

import numpy as np
import pytest

from stepwell.worker.importers import decoding


@pytest.mark.parametrize(
    ("limit", "allowed"), [("max_samples", 14), ("max_classes", 2), ("max_image_pixels", 64)]
)
def test_a_limit_admits_its_value_and_refuses_more_by_name(desk, limit, allowed):
    folder = desk.folder(desk.PETS)
    assert f"STEPWELL_{limit.upper()}" in desk.refusal(folder, limits={limit: allowed - 1})
    desk.check_pets(desk.add(folder, limits={limit: allowed}))


def test_a_huge_image_is_refused_from_its_header(desk):
    header_alone = b"P5 20000 20000 255\n"
    message = desk.refusal(desk.folder(desk.PETS, {"train/cat/huge.pgm": header_alone}))
    assert "400,000,000 pixels in train/cat/huge.pgm is past the limit of 100,000,000" in message


def test_part_of_a_source_that_is_past_the_limit_can_be_imported(desk):
    result = desk.add(desk.folder(desk.PETS), limits={"max_samples": 8}, limit_train=4)
    assert result.snapshot.sizes == {"train": 4, "test": 4}


@pytest.mark.parametrize("options", [{"size": 2}, {"size": 5000}, {"limit_train": 0}])
def test_impossible_options_are_refused(desk, options):
    assert "must be" in desk.refusal(desk.folder(desk.PETS), **options)


def test_paths_are_confined_to_the_listed_folders(desk):
    inside, outside = (
        desk.folder(desk.PETS),
        desk.folder(desk.PETS, {"l.csv": "index,label\n0,dog"}),
    )
    desk.check_pets(desk.add(inside, roots=[inside]))
    for location in (outside, inside / ".." / outside.name, outside / "absent"):
        assert "leads outside" in desk.refusal(location, roots=[inside])
    labels = str(outside / "l.csv")
    assert "leads outside" in desk.refusal(inside, roots=[inside], train_labels=labels)

    rows = [f"{name},{name.split('/')[1]}" for name in desk.PETS] + [f"{outside}/x.png,cat"]
    (outside / "x.png").write_bytes(desk.png("x"))
    (inside / "t.csv").write_text("\n".join(["file,label", *rows]))
    result = desk.add(inside / "t.csv", roots=[inside])
    desk.check_pets(result)
    assert "outside the folders" in result.skipped[f"{outside}/x.png"]

    (inside / "train/fox").symlink_to(outside / "train/cat")
    assert "The link train/fox leads outside" in desk.refusal(inside, roots=[inside])


def test_progress_reaches_the_total(desk):
    calls = []
    desk.add(desk.folder(desk.PETS), progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((0, 14), (14, 14))


def test_a_cancelled_import_leaves_no_files_and_no_threads(desk):
    def cancel(done, total):
        if done > 100:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        desk.add("fashion-mnist-sample", progress=cancel)
    assert not desk.stored()
    assert threading.active_count() <= threads


def test_memory_does_not_grow_with_the_pixels(desk, monkeypatch):
    monkeypatch.setattr(decoding, "THREADS", 2)
    images = np.zeros((1200, 128, 128, 3), dtype=np.uint8)
    images[..., 0] = 1
    np.savez(desk.root / "big.npz", images=images, labels=np.arange(1200) % 2)
    tracemalloc.start()
    try:
        result = desk.add(desk.root / "big.npz")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.images.shape == images.shape
    assert peak < images.nbytes / 2
