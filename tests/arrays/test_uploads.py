from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.arrays.appendable import BlobArray, BlobWriter
from stepwell.arrays.files import Files, name_of
from stepwell.arrays.snapshot import Snapshot
from stepwell.arrays.uploads import opened_logits, read_upload
from stepwell.errors import InputError

CLASSES = ["1", "2", "10"]
# The splits interleave, as they do when a test split is held out, so an index is not an id.
NAMES = np.array(["1/a.png", "1/b.png", "2/a.png", "2/c.png", "10/d.png", "10/é.png"])
LABELS = np.array([0, 0, 1, 1, 2, 2])
TRAIN, TEST = [0, 2, 3, 5], [1, 4]
LOGITS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def read_logits(path):
    with opened_logits(path) as (logits, labels):
        return logits[:].copy(), labels


def upload(folder, content, name=None):
    """Read a table's text, an array or a dict of arrays, and load what was stored."""
    files = Files(str(folder / "storage"), folder)
    blobs = BlobWriter(folder / "names.npy")
    for each in NAMES:
        blobs.append(each.encode())
    splits = {"train": files.save(np.array(TRAIN)), "test": files.save(np.array(TEST))}
    snapshot = Snapshot("", files.save(LABELS), splits, {"train": 4, "test": 2}, [8, 8, 3], 3)
    if isinstance(content, str):
        (path := folder / (name or "s.csv")).write_bytes(content.encode())
    elif isinstance(content, dict):
        np.savez(path := folder / "m.npz", **content)
    else:
        np.save(path := folder / "m.npy", content)
    stored = read_upload(path, snapshot, BlobArray(files, blobs.store(files)), CLASSES, files)
    return {
        kind: {split: files.load(name).tolist() for split, name in names.items()}
        for kind, names in stored.items()
    }


def by_split(values, splits=("train", "test")):
    return {split: values[{"train": TRAIN, "test": TEST}[split]].tolist() for split in splits}


@pytest.mark.parametrize(
    "content",
    [
        LOGITS[TRAIN],
        {"logits": LOGITS[TRAIN]},
        {"train_logits": LOGITS[TRAIN], "train_labels": LABELS[TRAIN]},
        {"logits": LOGITS[TRAIN], "labels": np.array(CLASSES)[LABELS[TRAIN]]},
    ],
)
def test_logits_for_the_training_split_alone(tmp_path, content):
    assert upload(tmp_path, content) == {"logits": by_split(LOGITS, ["train"])}


@pytest.mark.parametrize(
    "content",
    [
        {"train_logits": LOGITS[TRAIN], "test_logits": LOGITS[TEST], "test_labels": LABELS[TEST]},
        {"logits": LOGITS[::-1], "files": NAMES[::-1], "labels": LABELS[::-1]},
        {
            "logits": LOGITS[:, [0, 2, 1]],
            "classes": ["1", "10", "2"],
            "labels": [0, 0, 2, 2, 1, 1],
            "paths": [f"/data/{name}" for name in NAMES],
        },
    ],
)
def test_logits_are_put_in_the_order_of_the_datasets_samples_and_classes(tmp_path, content):
    assert upload(tmp_path, content) == {"logits": by_split(LOGITS)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"outputs": LOGITS}, "needs an array called “train_logits” or “logits”; it has “outputs”"),
        ({"logits": LOGITS}, "has 6 rows, but the train split has 4 samples"),
        ({"logits": LOGITS[TRAIN, :2]}, "has 2 columns, but the dataset has 3 classes"),
        ({"logits": np.full((4, 3), 1 / 3)}, "holds probabilities"),
        ({"logits": np.full((4, 3), 0.33, np.float32)}, "holds probabilities"),
        ({"logits": np.full((4, 3), 0.3)}, "holds probabilities"),
        ({"logits": LOGITS[TRAIN], "labels": [0, 1, 2, 2]}, "labels “2/c.png” .* “10”, but"),
        ({"logits": LOGITS[TRAIN], "classes": ["1", "2", "3"]}, "lacks the dataset's class “10”"),
        ({"logits": LOGITS[:5], "files": NAMES[:5]}, "no row for 1 of the 4 train .* “10/é.png”"),
        ({"logits": LOGITS[:1], "files": ["z.png"]}, "row 0: the dataset has no file “z.png”"),
    ],
)
def test_logits_that_do_not_fit_the_dataset_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        upload(tmp_path, content)


@pytest.mark.parametrize(
    "text",
    [
        "index,score\n3,4\n0,0.5\n1,-2\n2,3.25\n",
        ";score\n3E+00;4\n0;0,5\n1;-2\n2;3,25\n",
        ",score\n3,4\n0,0.5\n1,-2\n2,3.25\n",
        ",score\n1/a.png,0.5\n2/a.png,-2\nc.png,3.25\né.png,4\n",
        "# index,score\n0.0e+00,0.5\n1.0e+00,-2\n2.0e+00,3.25\n3.000000000000000000e+00,4\n",
        "# index score\n0.0e+00 0.5\n1.0e+00 -2\n2.0e+00 3.25\n3.0e+00 4\n",
        '"file"\t"score"\n"1"\t"1/a"\t0.5\n"2"\t"2/a"\t-2\n"3"\t"c"\t3.25\n"4"\t"é"\t4\n',
        "\ufeffMine\r\n\r\nScore;File\r\n0,5;D:\\x\\1\\a.png\r\n-2;2/a.png\r\n3,25;c\r\n4;é.png",
        "index,label,rank,bin,miss,score\n0,1,0,1,9,0.5\n1,2,1,1,9,-2\n2,2,2,2,9,3.25\n3,10,3,2,9,4",
    ],
)
def test_scores_by_index_or_by_file(tmp_path, text):
    assert upload(tmp_path, text) == {"scores": {"train": [0.5, -2, 3.25, 4]}}


def test_a_split_column_says_which_split_an_index_counts(tmp_path):
    text = "split\tindex\tscore\nVal\t1\t6\ntest\t0\t5\n"
    text += "".join(f"train\t{index}\t{index}\n" for index in range(4))
    assert upload(tmp_path, text, "s.tsv") == {"scores": {"train": [0, 1, 2, 3], "test": [5, 6]}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("index,score\n0,1\n1,1\n3,1\n", "no row for 1 of the 4 train samples, first “2/c.png”"),
        ("index,score\n0,1\n0,2\n", "row 3: “1/a.png” .* has an earlier row too"),
        ("index,score\n4,1\n", "row 2: the index 4 is outside the train split, 0 to 3"),
        ("index,score\n0,inf\n", "row 2: the score “inf” is not a finite number"),
        ("index,score,split\n0,1,other\n", "row 2: the split “other” is neither"),
        ("file,score\nz.png,1\n", "row 2: the dataset has no file “z.png”"),
        ("file,score\na.png,1\n", "row 2: “a.png” could be any of “1/a.png”, “2/a.png”"),
        ("file,score\n1/a,1\n2/a,1\nc,1\né,1\nb,1\n", "no row for 1 of the 2 test samples"),
        ("score\n1\n", "needs a column called “file” or “index”"),
        ("file,loss\n", "has no score column among “file”, “loss”"),
        ("index,label,rank,bin,miss,margin\n", "Stepwell's own export.* rename .* to “score”"),
    ],
)
def test_scores_that_do_not_fit_the_dataset_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        upload(tmp_path, text)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    order=st.permutations(range(6)),
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=6, max_size=6),
)
def test_the_order_of_rows_does_not_matter(tmp_path_factory, order, values):
    text = "file,score\n" + "".join(f"{NAMES[row]},{values[row]!r}\n" for row in order)
    assert upload(tmp_path_factory.mktemp("upload"), text) == {"scores": by_split(np.array(values))}


@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None], LABELS.astype(np.float32)])
def test_logits_and_labels_are_read_without_a_dataset(tmp_path, labels):
    np.savez(tmp_path / "m.npz", logits=LOGITS.astype(np.float64) / 3, labels=labels)
    logits, read = read_logits(tmp_path / "m.npz")
    assert np.array_equal(logits, LOGITS.astype(np.float64) / 3)
    assert (read.dtype, read.tolist()) == (np.int64, LABELS.tolist())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"logits": LOGITS}, "needs an array called “labels”"),
        ({"logits": LOGITS[:, 0], "labels": LABELS}, "logits are numbers of shape"),
        ({"logits": LOGITS[:0], "labels": LABELS[:0]}, "logits are numbers of shape"),
        ({"logits": LOGITS[:, :1], "labels": LABELS}, "2 or more classes"),
        ({"logits": [[0, 1], [0, np.nan]], "labels": [0, 1]}, "row 1: a logit is NaN or infinite"),
        ({"logits": LOGITS, "labels": LABELS[:5]}, "the logits call for 6 values"),
        ({"logits": LOGITS, "labels": LABELS + 1}, "row 4: the label 3 is not one of"),
        ({"logits": LOGITS, "labels": LABELS - 1}, "row 0: the label -1 is not one of"),
        ({"logits": LOGITS, "labels": LABELS.astype(object)}, "holds pickled Python objects"),
    ],
)
def test_unusable_logits_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_logits(tmp_path / "m.npz")


@settings(max_examples=30, derandomize=True, deadline=None)
@given(share=st.floats(0, 0.99))
def test_a_cut_file_is_refused(tmp_path_factory, share):
    np.savez(path := tmp_path_factory.mktemp("upload") / "m.npz", logits=LOGITS, labels=LABELS)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"m\.npz is damaged"):
        read_logits(path)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    order=st.permutations(range(6)),
    dtype=st.sampled_from(["<f2", "<f4", ">f4", "<f8"]),
    layout=st.sampled_from("CF"),
    save=st.sampled_from([np.savez, np.savez_compressed]),
)
def test_logits_read_in_slices_are_stored_as_if_read_whole(
    tmp_path_factory, order, dtype, layout, save
):
    folder, logits = tmp_path_factory.mktemp("slices"), LOGITS.astype(dtype)
    with patch("stepwell.curriculum.scores.CHUNK_CELLS", 7), patch("numpy.savez", save):
        stored = upload(folder, {"logits": logits[order].copy(layout), "files": NAMES[order]})
    assert stored == {"logits": by_split(logits)}
    whole = logits[TRAIN].astype("f8" if dtype == "<f8" else "f4")
    assert (folder / "storage" / name_of(whole)).exists()
