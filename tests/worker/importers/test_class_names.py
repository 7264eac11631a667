"""Labels that are spelled in several ways, or that stand in for none."""

import numpy as np
import pytest


def table(desk, train, test):
    rows = [("train", label) for label in train] + [("test", label) for label in test]
    text = "".join(f"{n}.png;{label};{split}\n" for n, (split, label) in enumerate(rows))
    return desk.folder([f"{n}.png" for n in range(len(rows))], {"a.csv": "file;y;split\n" + text})


@pytest.mark.parametrize(
    ("train", "test", "classes"),
    [
        (["0.0", "1.0", "2.0"], ["0", "1"], ["0", "1", "2"]),
        (["0,0", "1.0e+01"], ["0", "10"], ["0", "10"]),
        (["red ant", "bee"], ["red\xa0ant", "bee\u200b"], ["bee", "red ant"]),
        (["1.0", "1.10", "1.1"], ["1.0", "1.1"], ["1.0", "1.1", "1.10"]),
    ],
)
def test_a_class_has_one_spelling_and_is_otherwise_left_as_written(desk, train, test, classes):
    assert desk.add(table(desk, train, test)).classes == classes


@pytest.mark.parametrize("hidden", ["-1", "-1.0", "?", "unknown"])
def test_hidden_test_labels_are_no_class(desk, hidden):
    result = desk.add(table(desk, "01" * 5, [hidden] * 3))
    assert (result.classes, result.snapshot.sizes) == (["0", "1"], {"train": 8, "test": 2})
    assert "“test” (3 samples) is not used: it has no labels" in result.report


def test_minus_one_is_a_class_where_training_has_it(desk):
    assert desk.add(table(desk, ["-1", "1"], ["-1"])).test == [("2.png", "-1")]


def test_validation_replaces_arrays_of_hidden_test_labels(desk):
    images = np.random.default_rng(0).integers(0, 256, (4, 8, 8), dtype=np.uint8)
    labels = {"y_train": [0, 1, 0, 1], "y_val": [1, 1, 0, 1], "y_test": [-1] * 4}
    np.savez(path := desk.root / "a.npz", x_train=images, x_val=images, x_test=images, **labels)
    result = desk.add(path)
    assert (result.classes, [label for _, label in result.test]) == (["0", "1"], list("1101"))


def test_a_folder_of_unlabelled_images_is_no_class(desk):
    result = desk.add(desk.folder([*desk.PETS, "train/_unlabeled/a.png"]))
    desk.check_pets(result)
    assert result.skipped == {"train/_unlabeled/a.png": "it has no label"}
