"""Every form of VQA data."""

import base64
import gzip
import json
import pickle
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

from stepwell.arrays.files import Files
from stepwell.arrays.importing import ImportOptions
from stepwell.errors import InputError
from stepwell.limits import Limits
from stepwell.modalities.questions import QuestionReader
from stepwell.worker.importers.importer import import_dataset

ASKED = {
    "train": [(9, "How many cats?", ["Two"] * 7 + ["3"] * 3), (25, "Is it red?", ["no"] * 10)],
    "val": [(42, "Is it café?", ["yes"] * 10)],
}
FEATURES = np.random.default_rng(0).random((50, 36, 8), dtype=np.float32)
BOXES = np.tile(np.float32([10, 20, 100, 200]), (50, 36, 1))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def load(tmp_path, folder):
    def load(location=folder, limits=None, **options):
        files = Files(str(tmp_path / "files"), tmp_path)
        imported = import_dataset(
            str(location), ImportOptions(**options), files, limits=limits or Limits(),
            downloads=tmp_path, progress=lambda *_: None,
        )  # fmt: skip
        return imported, QuestionReader(files, imported.snapshot)

    return load


def write_json(folder, bare=False, suffix=".json"):
    for split, rows in ASKED.items():
        ids = [{"question_id": n * 10, "image_id": n, "coco_split": "val2014"} for n, _, _ in rows]
        parts = {
            "questions": [own | {"question": row[1]} for own, row in zip(ids, rows, strict=True)],
            "annotations": [
                own
                | {"question_type": row[1][:5].lower(), "multiple_choice_answer": row[2][0]}
                | {"answers": [{"answer": a, "answer_id": n} for n, a in enumerate(row[2])]}
                for own, row in zip(ids, rows, strict=True)
            ][::-1],
        }
        for part, records in parts.items():
            text = json.dumps(records if bare else {"info": {"year": 2017}, part: records}).encode()
            path = folder / f"v2_mscoco_{split}2014_{part}{suffix}"
            path.write_bytes(gzip.compress(text) if suffix.endswith(".gz") else text)


def write_images(folder, numbers=(9, 25, 42), name="COCO_val2014_{:012d}.png"):
    for number in numbers:
        Image.new("RGB", (30, 20), (number, 0, 0)).save(folder / name.format(number))


def write_tsv(folder, numbers):
    def coded(array):
        return base64.b64encode(array.tobytes()).decode()

    rows = (f"{n}\t200\t400\t36\t{coded(BOXES[n])}\t{coded(FEATURES[n])}\r\n" for n in numbers)
    (folder / "trainval_36.tsv").write_text("".join(rows))


def write_hdf5(folder, index, protocol=0):
    with h5py.File(folder / "train36.hdf5", "w") as store:
        store["image_features"], store["image_bb"] = FEATURES[[42, 9, 25]], BOXES[:3]
    (folder / "train36_imgid2idx.pkl").write_bytes(pickle.dumps(index, protocol))


def told(questions):
    names = questions.answer_names
    return [
        (questions.questions[n].decode(), [names[a].decode() for a in row if a >= 0])
        for n, row in enumerate(questions["answers"])
    ]


@pytest.mark.parametrize(
    ("bare", "suffix"), [(False, ".json"), (False, ".json.gz"), (True, ".json")]
)
def test_vqa_and_vqa_cp_are_joined_by_id_and_find_their_images(folder, load, bare, suffix):
    write_json(folder, bare, suffix)
    write_images(folder)
    imported, questions = load(shutil.make_archive(folder.parent / "all", "zip", folder))
    assert told(questions)[::2] == [
        ("How many cats?", ["2"] * 7 + ["3"] * 3),
        ("Is it café?", ["yes"] * 10),
    ]
    assert (imported.snapshot.sizes, imported.classes) == (
        {"train": 2, "test": 1},
        ["how m", "is it"],
    )
    assert questions["answer_type"].tolist() == [1, 0, 0]
    pixels = questions.files.load(imported.snapshot.inputs)[questions["image"]]
    assert pixels[:, 0, 0, 0].tolist() == [9, 25, 42]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.csv",
            'image,question,answer,split\n9.png,What is it?,"cat, dog",train\n'
            "25.png,Is it?,no,test",
        ),
        (
            "a.csv",
            "\ufeffMy data\r\n\r\nImage; Question;ANSWER;Split\r\n"
            "C:\\x\\9.png;What is it?;cat, dog;Train\r\n;;;\r\n25.0;Is it?;no;test\r\n",
        ),
        (
            "a.jsonl",
            '{"image": "9.png", "question": "What is it?", "answer": "cat, dog", '
            '"split": "train"}\n\n'
            '{"Image": 25.0, "Question": "Is it?", "answers": [false], "split": "test"}',
        ),
    ],
)
def test_tables_and_json_lines_read_alike(folder, load, name, text):
    write_images(folder, name="{}.png")
    (folder / name).write_bytes(text.encode())
    for location in (folder, folder / name):
        imported, questions = load(location)
        assert told(questions) == [("What is it?", ["cat dog"]), ("Is it?", ["no"])]
        assert (imported.classes, questions["image"].tolist()) == (["is it", "what is"], [0, 1])


@pytest.mark.parametrize("form", ["tsv", 0, 4])
def test_region_features_are_matched_by_image(folder, load, form):
    write_json(folder)
    if form == "tsv":
        write_tsv(folder, [42, 7, 9, 25])
    else:
        write_hdf5(folder, {9: 1, 25: 2, 42: 0}, form)
    _, questions = load()
    np.testing.assert_array_equal(questions["features"][questions["region"]], FEATURES[[9, 25, 42]])
    assert len(questions["features"]) == 3
    box = [0.05, 0.05, 0.5, 0.5] if form == "tsv" else [0.1, 0.1, 1, 1]
    assert questions["boxes"][0, 0] == pytest.approx(box)


def test_an_index_that_would_run_code_is_refused_unrun(folder, load, capsys):
    class Trap:
        def __reduce__(self):
            return print, ("ran",)

    write_json(folder)
    write_hdf5(folder, {9: Trap()})
    with pytest.raises(InputError, match="not a plain dict"):
        load()
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("write", "reason"), [(write_images, "the image is missing"), (write_tsv, "it has no features")]
)
def test_a_question_without_its_image_or_features_is_reported(folder, load, write, reason):
    write_json(folder)
    write(folder, [9, 42])
    imported, questions = load()
    assert imported.skipped == [{"file": "image 25", "reason": f"{reason}, so 1 question left out"}]
    assert [text for text, _ in told(questions)] == ["How many cats?", "Is it café?"]


def test_without_a_test_split_whole_images_are_held_out(folder, load):
    rows = "".join(f"{n // 3}.png,Wie viele {n}?,{n}\n" for n in range(30))
    (folder / "all.csv").write_text("image,question,answer\n" + rows)
    write_images(folder, range(10), "{}.png")
    (folder / "glove.2d.txt").write_text("wie 1 2\nviele so 0 0\nviele 3 4\nother 5 6\n")
    imported, questions = load()
    train, test = (
        questions["image"][questions.files.load(s)] for s in imported.snapshot.splits.values()
    )
    assert (len(test), {*train} & {*test}, imported.classes) == (6, set(), ["wie viele"])
    assert questions["glove"][questions["tokens"][0, -3:-1]].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda f: [path.unlink() for path in f.glob("*annotations*")],
            "Give the folder that holds",
        ),
        (
            lambda f: (f / "train.json").write_text('{"questions": [{"question": "a"'),
            "not valid JSON",
        ),
        (lambda f: (f / "more.csv").write_text("image,question\n1,Why?"), "no answer column"),
        (lambda f: (f / "f.tsv").write_text("9\t1\t1\t36\t" + "A" * 40), "row 1: it is cut short"),
        (lambda f: (f / "f.h5").write_text("no"), "needs one index"),
        (lambda f: write_images(f, [1]), "No question of the train split"),
    ],
)
def test_a_broken_source_is_refused_with_its_cause(folder, load, damage, words):
    write_json(folder)
    damage(folder)
    with pytest.raises(InputError, match=words):
        load()


def test_the_limit_on_samples_holds(folder, load):
    write_json(folder)
    with pytest.raises(InputError, match="STEPWELL_MAX_SAMPLES"):
        load(limits=Limits(max_samples=2))
    assert load(limit_train=1)[0].snapshot.sizes == {"train": 1, "test": 1}


def test_half_a_character_in_json_is_refused_with_its_row(folder, load):
    (folder / "a.jsonl").write_text('{"question": "Why \\ud83d?", "answer": "no", "image": 9}')
    with pytest.raises(InputError, match=r"a\.jsonl, row 1: .* lone surrogate"):
        load()


def test_a_variant_of_a_split_is_not_merged_into_it(folder, load):
    for name in ("train", "test", "id_test"):
        (folder / f"{name}.csv").write_text(f"image,question,answer\n9,Is it {name}?,yes\n")
    imported, _ = load()
    assert imported.snapshot.sizes == {"train": 1, "test": 1}
    assert "These files are not used: “id_test.csv”." in imported.warnings
