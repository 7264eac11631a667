import csv

import pytest


def table(desk, text):
    return str(desk.folder(others={"new.csv": text}) / "new.csv")


@pytest.mark.parametrize(
    "text",
    [
        "index,label\n0,dog\n1,cat\n9,cat\n",
        "Label;Index\r\n0;9\r\n1;0\r\n0;1\r\n",
        "index,label\n0,1.0\n1,0.0\n9.0e+00,0.0\n",
        "file,label\ntrain/cat/cat1.png,dog\ncat2.png,cat\nD:\\pets\\train\\dog\\dog5.png,cat\n",
        "index,label,split\n0,dog,train\n1,cat,train\n9,cat,train\n2,dog,test\n",
    ],
)
def test_a_table_replaces_training_labels_and_nothing_else(desk, text):
    folder = desk.folder(desk.PETS)
    before, after = desk.add(folder), desk.add(folder, train_labels=table(desk, text))
    assert [label for _, label in after.train] == ["dog"] + ["cat"] * 4 + ["dog"] * 4 + ["cat"]
    assert (after.test, after.snapshot.inputs) == (before.test, before.snapshot.inputs)
    assert "new.csv changes 2 of the 10 training labels" in after.report
    assert "for want of a row: 7 labels" in after.report


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("index,label\n0,dgo\n", "row 2: “dgo” is not a class. Did you mean “dog”?"),
        ("index,label\n0,\n", "row 2: the label is empty"),
        ("index,label\n10,dog\n", "row 2: the index 10 is outside the train split, 0 to 9"),
        ("index,label\n-1,dog\n", "row 2: the index “-1” is not a whole number"),
        ("index,label\n1,dog\n1,cat\n", "row 3: an earlier row gives train/cat/cat2.png another"),
        ("file,label\nyak.png,dog\n", "row 2: the dataset has no file “yak.png”"),
        ("file,label\ncat6.png,dog\n", "no row for any of the training samples"),
        ("label\ndog\n", "needs a column called “file” or “index”"),
    ],
)
def test_a_row_that_cannot_be_applied_is_refused(desk, text, message):
    assert message in desk.refusal(desk.folder(desk.PETS), train_labels=table(desk, text))


def test_an_index_is_refused_where_a_skipped_image_makes_it_ambiguous(desk):
    folder = desk.folder(desk.PETS, {"train/cat/cat0.png": b""})
    message = desk.refusal(folder, train_labels=table(desk, "index,label\n1,dog\n"))
    assert "an index could count the source's samples or the imported ones" in message
    result = desk.add(folder, train_labels=table(desk, "file,label\ncat0,dog\ncat1,dog\n"))
    assert result.train[0] == ("train/cat/cat1.png", "dog")
    assert "no imported training sample: 1 row" in result.report


def test_numbers_are_names_where_the_classes_are_numbers(desk):
    folder = desk.folder([name.replace("cat/", "1/").replace("dog/", "2/") for name in desk.PETS])
    assert desk.add(folder, train_labels=table(desk, "index,label\n9,1\n")).train[9][1] == "1"
    assert "“0” is not a class" in desk.refusal(
        folder, train_labels=table(desk, "index,label\n9,0")
    )


def test_the_table_may_lie_among_the_images_and_have_a_chosen_column(desk):
    folder = desk.folder(desk.PETS, {"crowd.csv": "file,label,worst\ncat1.png,cat,dog\n"})
    result = desk.add(folder, train_labels=str(folder / "crowd.csv"), label_column="worst")
    assert (len(result.train), result.train[0][1]) == (10, "dog")


def test_the_crowds_labels_for_cifar10(desk, shared_data):
    path = shared_data / "cifar10n-labels.csv"
    result = desk.add(
        shared_data / "cifar10", limit_train=500, limit_test=10, train_labels=str(path)
    )
    with path.open() as file:
        crowd = [row["label"] for row in csv.DictReader(file)]
    assert [label for _, label in result.train] == crowd[:500]
    assert "49,500 rows" in result.report
