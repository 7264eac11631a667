import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

IMAGES = np.random.default_rng(0).integers(0, 256, (10, 8, 9, 3), dtype=np.uint8)
LABELS = np.arange(10) % 2


def saved(desk, **arrays):
    np.savez_compressed(path := desk.folder() / "data.npz", **arrays)
    return path


def split(images=IMAGES, labels=LABELS):
    return {
        "x_train": images[:7],
        "y_train": labels[:7],
        "x_test": images[7:],
        "y_test": labels[7:],
    }


def test_the_layout_of_an_export_comes_back_whole(desk):
    names = np.array([f"pets/{n}.jpg" for n in range(10)])
    arrays = {"classes": np.array(["zebra", "=1+1"])}
    for name, rows in (("train", slice(7)), ("test", slice(7, None))):
        arrays |= {f"{name}_images": IMAGES[rows], f"{name}_labels": LABELS[rows]}
        arrays[f"{name}_files"] = names[rows]
    path = saved(desk, **arrays)
    for location in (path, path.parent):
        result = desk.add(location)
        assert result.classes == ["zebra", "=1+1"]
        assert result.train + result.test == list(zip(names, ["zebra", "=1+1"] * 5, strict=True))
        assert np.array_equal(result.images, IMAGES)
        assert "not used" not in result.report


@pytest.mark.parametrize(
    "images",
    [
        IMAGES.transpose(0, 3, 1, 2),
        IMAGES.astype(np.float32) / 255,
        IMAGES.astype(np.int64),
        IMAGES.astype(np.uint16) * 257,
    ],
)
def test_other_layouts_and_types_give_the_same_pixels(desk, images):
    assert np.array_equal(desk.add(saved(desk, **split(images))).images, IMAGES)


def test_fortran_order_gives_the_same_pixels(desk):
    path = saved(desk, images=np.asfortranarray(IMAGES), labels=LABELS)
    assert np.array_equal(desk.add(path).images, IMAGES)


@pytest.mark.parametrize("labels", [LABELS[:, None], np.eye(2)[LABELS], LABELS.astype("S1")])
def test_labels_may_be_a_column_one_hot_or_text(desk, labels):
    result = desk.add(saved(desk, **split(labels=labels)))
    assert [label for _, label in result.train + result.test] == ["0", "1"] * 5


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": IMAGES, "arr_1": LABELS}, "needs arrays called “images” and “labels”"),
        ({"images": IMAGES, "labels": LABELS[:9]}, "but there are 10 images"),
        ({"images": IMAGES.reshape(10, -1), "labels": LABELS}, "images are numbers of shape"),
        ({"images": IMAGES - 128.0, "labels": LABELS}, "save them before normalising"),
        ({"images": IMAGES, "labels": LABELS / 2}, "row 1: the label 0.5 is neither"),
        (split(labels=LABELS + 1) | {"classes": ["a", "b"]}, "the label 2 is outside the classes"),
    ],
)
def test_arrays_that_cannot_be_images_and_labels_are_refused(desk, arrays, message):
    assert message in desk.refusal(saved(desk, **arrays))


def test_pickled_objects_are_never_loaded(desk):
    class Trace:
        def __reduce__(self):
            return (desk.root / "ran").mkdir, ()

    path = saved(desk, images=IMAGES, labels=np.array([Trace()] * 10))
    assert "pickled Python objects" in desk.refusal(path)
    assert not (desk.root / "ran").exists()


def test_a_truncated_file_is_refused(desk):
    path = saved(desk, **split())
    path.write_bytes(path.read_bytes()[:-200])
    assert "data.npz cannot be read" in desk.refusal(path)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(train=st.integers(2, 9), test=st.integers(1, 4), grey=st.booleans())
def test_limits_keep_the_first_rows(new_desk, train, test, grey):
    desk, images = new_desk(), IMAGES[..., 0] if grey else IMAGES
    result = desk.add(saved(desk, **split(images)), limit_train=train, limit_test=test)
    kept = [*range(7)[:train], *range(7, 10)[:test]]
    assert np.array_equal(result.images, images[kept].reshape(len(kept), 8, 9, -1))
    assert [int(label) for _, label in result.train + result.test] == list(LABELS[kept])


def test_a_few_pictures_beside_the_arrays_are_left_alone(desk):
    np.savez((folder := desk.folder(["a.png", "b.png", "c.png"])) / "data.npz", **split())
    assert np.array_equal(desk.add(folder).images, IMAGES)


def test_ten_bit_arrays_keep_their_contrast(desk):
    deep = np.rint(IMAGES / 255 * 1023).astype(np.uint16)
    assert np.array_equal(desk.add(saved(desk, **split(deep))).images, IMAGES)


def test_half_a_character_in_a_name_is_refused(desk):
    assert "lone surrogate" in desk.refusal(saved(desk, **split(), classes=["a", "b\ud83d"]))
