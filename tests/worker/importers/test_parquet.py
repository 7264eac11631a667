import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write(desk, path, names, classes=("cat", "dog"), **columns):
    """A shard of pets in the Hugging Face layout. A column given as None is left out."""
    images = [{"bytes": desk.png(name), "path": name} for name in names]
    columns = {"image": images, "label": [int("dog" in name) for name in names]} | columns
    table = pa.table({name: values for name, values in columns.items() if values is not None})
    if classes:
        features = {"label": {"_type": "ClassLabel", "names": classes}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(metadata)
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, row_group_size=3)
    return path


def shards(desk, **test):
    folder = desk.folder()
    write(desk, folder / "data/train-00000-of-00002.parquet", desk.PETS[:4])
    write(desk, folder / "data/train-00001-of-00002.parquet", desk.PETS[4:10])
    write(desk, folder / "data/test-00000-of-00001.parquet", desk.PETS[10:], **test)
    return folder


def test_shards_import_in_order_with_class_names(desk):
    result = desk.add(shards(desk))
    desk.check_pets(result)
    assert result.report == ""
    assert desk.add(shards(desk), limit_train=6).names == [*desk.PETS[:6], *desk.PETS[10:]]


def test_one_file_may_have_text_labels_and_a_split_column(desk):
    splits, labels, _ = zip(*(name.split("/") for name in desk.PETS), strict=True)
    path = write(desk, desk.folder() / "pets.parquet", desk.PETS, None, label=labels, split=splits)
    desk.check_pets(desk.add(path))
    desk.check_pets(desk.add(path.parent))


def test_a_test_split_without_labels_is_set_aside(desk):
    for test in ({"label": [-1] * 4}, {"label": None, "classes": None}):
        result = desk.add(shards(desk, **test))
        assert result.snapshot.sizes == {"train": 8, "test": 2}
        assert "“test” (4 samples) is not used: it has no labels" in result.report


def test_a_row_without_a_readable_image_is_listed(desk):
    images = [desk.png("a"), None, b"", desk.png("b")]
    result = desk.add(shards(desk, image=images))
    assert result.test == [("test/0", "cat"), ("test/3", "dog")]
    assert result.skipped == {"test/1": "the file is missing", "test/2": "the file is empty"}


def test_shards_that_are_missing_damaged_or_at_odds_are_refused(desk):
    assert "name different classes" in desk.refusal(shards(desk, classes=("dog", "cat")))
    assert "row 2: the label 5 is outside" in desk.refusal(shards(desk, label=[0, 1, 5, 0]))
    assert "no column of image bytes" in desk.refusal(shards(desk, image=["a.png"] * 4))
    folder = shards(desk)
    shard = folder / "data/train-00001-of-00002.parquet"
    shard.write_bytes(shard.read_bytes()[:-20])
    assert f"{shard.name} cannot be read as Parquet" in desk.refusal(folder)
    shard.unlink()
    assert "Only 1 of the 2 Parquet files of the train split" in desk.refusal(folder)


def test_cifar10_has_its_published_values(desk, shared_data):
    result = desk.add(shared_data / "cifar10", limit_train=2000, limit_test=10)
    numbers = [result.classes.index(label) for _, label in result.train[:10] + result.test]
    assert numbers == [6, 9, 9, 4, 1, 1, 2, 7, 8, 3, 3, 8, 8, 0, 6, 6, 1, 6, 3, 1]
    assert result.images[0, 0, 0].tolist() == [59, 62, 63]
    assert np.allclose(
        result.images.mean(axis=(0, 1, 2)) / 255, [0.4914, 0.4822, 0.4465], atol=0.01
    )


def test_the_whole_prefix_names_a_split(desk):
    folder = shards(desk)
    for prefix in ("id_test", "train_small"):
        write(desk, folder / f"data/{prefix}-00000-of-00001.parquet", ["cat8.png", "dog8.png"])
    result = desk.add(folder)
    desk.check_pets(result)
    assert "“id_test” (2 samples) is not used" in result.report
    assert "“train_small” (2 samples) is not used" in result.report


@pytest.mark.parametrize(
    "name", ["pets-{}_{}", "{}.part{}", "{}/000{}", "{}/part-0000{}-ab12", "{}_batch_{}_v2"]
)
def test_shards_may_be_numbered_in_other_ways(desk, name):
    folder, pets = desk.folder(), desk.PETS
    for *place, names in (("train", 0, pets[:4]), ("train", 1, pets[4:10]), ("test", 0, pets[10:])):
        write(desk, folder / f"{name.format(*place)}.parquet", names)
    desk.check_pets(desk.add(folder))


def test_loose_pictures_displace_parquet_files_only_if_they_are_as_many(desk):
    folder = desk.folder(["a.png", "b.png", "figures/c.png", "docs/d.png"])
    write(desk, folder / "train.parquet", desk.PETS[:10])
    write(desk, folder / "test.parquet", desk.PETS[10:])
    result = desk.add(folder)
    desk.check_pets(result)
    assert "not used: “a.png”" in result.report
    folder = desk.folder(desk.PETS)
    write(desk, folder / "copy.parquet", desk.PETS[::-1])
    desk.check_pets(desk.add(folder))
