"""Labels and splits in files other than a CSV with a header, and in several files at once."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# Name, label and split of the pets.
PETS = [
    (f"{label}{number}", label, split)
    for split, numbers in (("train", range(1, 6)), ("test", (6, 7)))
    for label in ("cat", "dog")
    for number in numbers
]
SPLITS = ("train", "test")


def written(row, only=SPLITS):
    """`row` filled in for each pet. `n` is the number of its class, and `id` counts from 1."""
    return [
        row.format(name=name, label=label, split=split, n=int(label == "dog"), id=id)
        for id, (name, label, split) in enumerate(PETS, 1)
        if split in only
    ]


def lines(row, only=SPLITS, header=None):
    return "\n".join([header] * bool(header) + written(row, only)) + "\n"


def for_each_split(file, row, header=None):
    return {file.format(split=split): lines(row, [split], header) for split in SPLITS}


def records(only=SPLITS):
    return [{"file_name": f"{n}.png", "label": c, "split": s} for n, c, s in PETS if s in only]


def by_class(split):
    return {c: [f"{c}/{n}" for n, own, s in PETS if (own, s) == (c, split)] for c in ("cat", "dog")}


FLAT, CLASSES, IN_SPLITS = "images/{name}.png", "images/{label}/{name}.png", "{split}/{name}.png"
TRAIN_CLASSES = written("train/{label}/{name}.png", ["train"])
TEST_FLAT = written("val/{name}.png", ["test"])
LAYOUTS = {
    "csv without a header": (FLAT, {"a.csv": lines("{name}.png,{label},{split}")}),
    "a title and no header": (FLAT, {"a.csv": lines("{name};{label};{split}", header="Pets;;")}),
    "path and label": (FLAT, for_each_split("{split}.txt", "images/{name}.png {label}")),
    "label and path": (FLAT, for_each_split("{split}.txt", "{label} images/{name}.png")),
    "id, label and path": (FLAT, for_each_split("{split}.lst", "{id}\t{label}\t{name}.png")),
    "header with spaces": (FLAT, {"a.txt": lines("{name} {label} {split}", header="file y split")}),
    "path with a space": (
        "my pets/{name}.png",
        for_each_split("{split}.txt", "my pets/{name}.png {label}"),
    ),
    "numbers for the class folders": (
        CLASSES,
        for_each_split("{split}.txt", "{label}/{name}.png {n}"),
    ),
    "split lists": (CLASSES, for_each_split("meta/{split}.txt", "{label}/{name}")),
    "split lists in two formats": (
        CLASSES,
        for_each_split("meta/{split}.txt", "{label}/{name}")
        | {f"meta/{split}.json": json.dumps(by_class(split)) for split in SPLITS}
        | {"meta/classes.txt": "cat\ndog\n"},
    ),
    "a test list alone": (CLASSES, {"testing_list.txt": lines("{label}/{name}.png", ["test"])}),
    "a test table among class folders": (
        CLASSES,
        {"test.csv": lines("{name}.png,{label}", ["test"], "file,label")},
    ),
    "a table of splits": (CLASSES, {"s.csv": lines("{name}.png,{split}", header="file,split")}),
    "labels and split lists": (
        FLAT,
        {"labels.csv": lines("{name}.png,{label}", header="file,label")}
        | for_each_split("{split}.txt", "{name}"),
    ),
    "all labels and the test labels": (
        FLAT,
        {
            "labels.csv": lines("{name}.png,{label}", header="file,label"),
            "test.csv": lines("{name}.png,{label}", ["test"], "file,label"),
        },
    ),
    "a flag for the split": (
        FLAT,
        {
            "a.csv": lines("{name},{label},{split}", header="fname,label,is_valid")
            .replace("train", "False")
            .replace("test", "True")
        },
    ),
    "lists that go by id": (
        CLASSES,
        {
            "images.txt": lines("{id} {label}/{name}.png"),
            "image_class_labels.txt": lines("{id} {n}"),
            "train_test_split.txt": lines("{id} {split}")
            .replace("train", "1")
            .replace("test", "0"),
            "bounding_boxes.txt": lines("{id} {n}.0 2.0 3.0 4.0"),
            "classes.txt": "1 cat\n2 dog\n",
        },
    ),
    "one-hot": (
        IN_SPLITS,
        {
            file: text.replace(",cat", ", 1, 0").replace(",dog", ", 0, 1")
            for file, text in for_each_split(
                "{split}/_classes.csv", "{name}.png,{label}", "filename, cat, dog"
            ).items()
        },
    ),
    "JSON Lines": (
        IN_SPLITS,
        {f"{s}/metadata.jsonl": "\n".join(map(json.dumps, records([s]))) for s in SPLITS},
    ),
    "JSON records": (FLAT, {"a.json": json.dumps({"version": 2, "annotations": records()})}),
    "JSON pairs by split": (
        FLAT,
        {"a.json": json.dumps({s: [[n, c] for n, c, own in PETS if own == s] for s in SPLITS})},
    ),
    "JSON from files to numbers": (
        IN_SPLITS,
        {
            "labels.json": json.dumps(
                {"classes": ["dog", "cat"], "labels": {n: int(c == "cat") for n, c, _ in PETS}}
            )
        },
    ),
    "JSON from files to splits": (CLASSES, {"a.json": json.dumps({n: s for n, _, s in PETS})}),
    "a table for the test split alone": (
        TRAIN_CLASSES + TEST_FLAT,
        {"val_labels.csv": lines("{name},{label}", ["test"], "ImageId,Class")},
    ),
    "a table for the training split alone": (
        written(IN_SPLITS, ["train"]) + written("test/{label}/{name}.png", ["test"]),
        {"labels.csv": lines("{name},{label}", ["train"], "id,label")},
    ),
    "a test folder beside the classes": (
        written("{label}/{name}.png", ["train"]) + TEST_FLAT,
        {"val.csv": lines("{name},{label}", ["test"], "id,label")},
    ),
    "numbers that the training list explains": (
        TRAIN_CLASSES + TEST_FLAT,
        {
            "train.txt": lines("{label}/{name}.png {n}", ["train"]),
            "val.txt": lines("{name}.png {n}", ["test"]),
        },
    ),
    "test labels with boxes": (
        written("train/{label}/images/{name}.png", ["train"])
        + written("val/images/{name}.png", ["test"]),
        {
            "val/val_annotations.txt": lines("{name}.png\t{label}\t0\t1\t7\t7", ["test"]),
            "train/cat/cat_boxes.txt": "cat1.png\t0\t1\t7\t7\ncat2.png\t2\t1\t7\t7\n",
            "train/dog/dog_boxes.txt": "dog1.png\t0\t1\t7\t7\ndog2.png\t0\t1\t7\t7\n",
            "words.txt": "cat\thouse cat\n",
        },
    ),
    "a table in each class folder": (
        "{split}/{label}/{name}.png",
        {
            f"{split}/{label}/GT.csv": "Filename;Class\n"
            + "".join(f"{n}.png;{c}\n" for n, c, s in PETS if (c, s) == (label, split))
            for _, label, split in PETS
        },
    ),
    "paths of a labelling tool": (
        FLAT,
        {"a.csv": lines("/upload/1/0a1b2c3d-{name}.png,{label},{split}", header="image,y,split")},
    ),
    "a row for each annotator": (
        FLAT,
        {"a.csv": lines("{name},{label},{split}\n{name},{label},{split}", header="file,y,split")},
    ),
}


def laid_out(desk, images, others):
    return desk.folder(written(images) if isinstance(images, str) else images, others)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_sources_own_labels_and_splits(desk, layout):
    result = desk.add(laid_out(desk, *LAYOUTS[layout]))
    desk.check_pets(result)
    assert not result.skipped


def test_a_parquet_file_may_hold_the_labels(desk):
    folder = laid_out(desk, FLAT, {})
    pq.write_table(pa.Table.from_pylist(records()), folder / "metadata.parquet")
    desk.check_pets(desk.add(folder))


def test_a_list_may_be_given_by_its_path(desk):
    folder = laid_out(desk, FLAT, {"all.txt": lines("images/{name}.png {label} {split}")})
    desk.check_pets(desk.add(folder / "all.txt"))


def test_a_guess_among_several_columns_is_reported(desk):
    folder = laid_out(desk, FLAT, {"labels.txt": lines("{name}.png {n} {id}")})
    assert "column 2 is taken for the label" in desk.add(folder).report


def test_a_label_between_spaces_stays_whole(desk):
    folder = laid_out(desk, FLAT, {"all.txt": lines("{name}.png small {label} {split}")})
    assert desk.add(folder).classes == ["small cat", "small dog"]


def test_lists_with_more_columns_pass_over_masks_and_let_a_column_be_chosen(desk):
    lists = {
        "annotations/trainval.txt": lines("{name} {n} 1{n} 7", ["train"]),
        "annotations/test.txt": lines("{name} {n} 1{n} 7", ["test"]),
        "annotations/list.txt": lines("{name} {n} 1{n} 7", header="#Image CLASS-ID SPECIES ID\n#"),
    }
    folder = desk.folder(written(FLAT) + written("annotations/trimaps/{name}.png"), lists)
    result = desk.add(folder)
    assert result.test == list(zip(written(FLAT, ["test"]), "0011", strict=True))
    assert (len(result.train), len(result.skipped)) == (10, 14)
    assert desk.add(folder, label_column="3").classes == ["10", "11"]


def test_a_competitions_test_folder_is_not_labelled_by_its_example(desk):
    example = {"sample_submission.csv": lines("{name},{label}", ["test"], "id,label")}
    table = {"train.csv": lines("{name},{label}", ["train"], "id,label")}
    table["test.csv"] = lines("{name}", ["test"], "id")
    for folder in (
        laid_out(desk, IN_SPLITS, example | table),
        desk.folder(TRAIN_CLASSES + written(IN_SPLITS, ["test"]), example),
    ):
        result = desk.add(folder)
        assert all(name.startswith("train/") for name in result.names)
        assert "“test” (4 samples) is not used: it has no labels" in result.report
        assert "sample_submission.csv" in result.report


def test_a_variant_of_a_split_is_named_and_left_out(desk):
    tables = for_each_split("{split}.csv", "{name},{label}", "file,label")
    result = desk.add(laid_out(desk, FLAT, tables | {"train_small.csv": "file,label\ncat1,dog\n"}))
    desk.check_pets(result)
    assert "not used: “train_small.csv”" in result.report


@pytest.mark.parametrize("file", ["splits.mat", "folds.txt", "meta.json", "cut.json", "a.xlsx"])
def test_a_file_that_is_not_understood_is_named(desk, file):
    content = {"meta.json": '{"fold": [1, 2]}', "cut.json": '{"a": '}.get(file, "1\n2\n")
    warnings = desk.add(laid_out(desk, CLASSES, {file: content})).report
    assert file in warnings
    assert file in desk.refusal(laid_out(desk, FLAT, {file: content}))


def test_files_that_cannot_be_used_leave_complete_class_folders_alone(desk):
    names = [f"{split}/{label}/{n}.png" for split in SPLITS for label in "ab" for n in range(3)]
    others = {"all.txt": "1.png 0\n2.png 0\n", "boxes/train/0.txt": "1 0.5 0.5 0.1 0.1\n"}
    result = desk.add(desk.folder(names, others))
    assert result.snapshot == desk.add(desk.folder(names)).snapshot
    assert "A table is not used: all.txt, row 1: “1.png” could be any of" in result.report


def test_a_list_of_measurements_does_not_displace_class_folders(desk):
    sizes = {"sizes.txt": lines("{name}.png {id}").replace(" 1", " ")}
    folder = desk.folder(desk.PETS, sizes)
    result = desk.add(folder)
    desk.check_pets(result)
    assert "The class folders give the labels, not “sizes.txt”" in result.report


@pytest.mark.parametrize(
    ("images", "others", "message"),
    [
        (
            CLASSES,
            for_each_split("{split}1.txt", "{name}") | for_each_split("{split}2.txt", "{name}"),
            "Any of “test1.txt”, “test2.txt” could",
        ),
        (
            TRAIN_CLASSES + TEST_FLAT,
            {"val.txt": lines("{name}.png {n}", ["test"])},
            "The labels of val.txt, such as “0”, “1”, are none of the class folders",
        ),
        (CLASSES, {"test.json": '["cat6", '}, "test.json, line 1: it is not valid JSON"),
        (FLAT, {"a.jsonl": '\n{"file": "cat1", "label": "\\ud83d"}'}, "a.jsonl, row 2: .* half of"),
        (FLAT, {"a.json": "[" * 100_000}, "a.json is nested too deeply"),
    ],
    ids=range(5),
)
def test_what_is_ambiguous_or_damaged_is_refused_with_its_cause(desk, images, others, message):
    assert re.search(message, desk.refusal(laid_out(desk, images, others)))


def test_a_missing_test_image_is_not_replaced_by_a_training_image_of_its_name(desk):
    tables = {
        "train.csv": lines("train/{name}.png,{label}", ["train"], "file,label"),
        "test.csv": "file,label\ntest/cat1.png,dog\n",
    }
    folder = desk.folder(written(IN_SPLITS, ["train"]), tables)
    assert "test/cat1.png, because the file is missing" in desk.refusal(folder)


def test_a_one_hot_row_with_two_labels_is_skipped(desk):
    table = lines("{name},{label}", header="file,x,y,z").replace("cat1,cat", "cat1,1,0,1")
    table = table.replace(",cat", ",1,0,0").replace(",dog", ",0,1,0")
    result = desk.add(laid_out(desk, IN_SPLITS, {"a.csv": table}))
    assert result.classes == ["x", "y"]
    assert result.skipped == {"train/cat1.png": "it has 2 labels (a.csv, row 2)"}


@pytest.mark.parametrize("header", ["file,label,is_test", None])
def test_a_stray_row_does_not_cost_the_split(desk, header):
    table = lines("{name},{label},{split}", header=header) + "Total,14,all\n"
    table = table.replace(",train", ",0").replace(",test", ",1") if header else table
    result = desk.add(laid_out(desk, FLAT, {"a.csv": table}))
    desk.check_pets(result)
    assert list(result.skipped) == ["Total"]


def test_a_training_table_given_alone_points_to_the_test_table(desk):
    folder = laid_out(desk, FLAT, for_each_split("{split}.csv", "{name},{label}", "file,label"))
    assert "“test.csv”, beside train.csv, may hold" in desk.add(folder / "train.csv").report


def test_an_index_is_refused_where_repeated_rows_make_it_ambiguous(desk):
    other = desk.folder(others={"new.csv": "index,label\n2,dog\n"}) / "new.csv"
    folder = laid_out(desk, *LAYOUTS["a row for each annotator"])
    assert "goes by index" in desk.refusal(folder, train_labels=str(other))
