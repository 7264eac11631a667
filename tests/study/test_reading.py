import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.errors import FieldError, InputError
from stepwell.methods import TRAINED_HERE
from stepwell.study.expansion import expand
from stepwell.study.presets import SCALES, presets
from stepwell.study.reading import TOP_LEVEL, read_design, read_study_file
from stepwell.study.settings import CATALOGUE, SCORES
from stepwell.study.writing import preset_file, study_file

ROOT = Path(__file__).parents[2]
NAMED = {"name": "A study", "dataset": "pets"}
CLEAN = 'dataset = "café"\nseeds = [0, 1]\n[student]\nmodel = "vgg16"\nepochs = [5, 10]\n'
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read_text(folder, text, encoding="utf-8"):
    (folder / "trial.toml").write_bytes(text.encode(encoding))
    return read_study_file(folder / "trial.toml")


def test_the_defaults_are_the_papers():
    design = read_design(NAMED)
    (cell,) = design.cells()
    teacher, student = cell.teacher, cell.student
    assert design.arms == ["baseline", "pacing", "curriculum", "anti-curriculum"]
    assert (teacher.epochs, teacher.dropout, teacher.score) == (30, 0.2, "confusion-aware")
    assert (student.epochs, student.dropout, student.lr_schedule) == (100, 0, "cosine")
    for each in (teacher, student):
        assert (each.optimizer, each.lr, each.momentum) == ("sgd", 0.1, 0.9)
        assert (each.batch_size, each.weight_decay, each.augment) == (128, 5e-4, "none")
    assert (*vars(cell.curriculum).values(),)[:4] == (5, "global", "epochs", "stages")


def test_lists_make_a_grid():
    design = read_design(NAMED | {"student": {"model": ["resnet18", "vgg16"], "lr": [0.1, 0.2]}})
    cells = list(design.cells())
    assert design.run_count == 4 * 4 * 3
    assert [(c.student.model, c.student.lr) for c in cells] == [
        ("resnet18", 0.1), ("resnet18", 0.2), ("vgg16", 0.1), ("vgg16", 0.2),
    ]  # fmt: skip
    assert cells[1].variant == {"student.model": "resnet18", "student.lr": 0.2}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("student", "Student").replace("model", "MODEL").replace("vgg", " VGG"),
        CLEAN.replace("[5, 10]", '["5", 10.0]').replace("[0, 1]", '["0", "1"]'),
    ],
)
def test_an_ordinary_file_reads_like_the_clean_one(text, tmp_path):
    design = read_text(tmp_path, text)
    assert design == read_text(tmp_path, CLEAN)
    assert (design.name, design.grid["student.epochs"]) == ("trial", [5, 10])


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [(CLEAN, "utf-16", "not UTF-8"), (CLEAN + "lr = 0,1\n", "utf-8", "line 6")],
)
def test_a_file_that_cannot_be_parsed_says_why(text, encoding, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text, encoding)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.toml cannot be read"):
        read_study_file(tmp_path / "gone.toml")


@pytest.mark.parametrize(
    ("document", "field", "message"),
    [
        ({"dataset": " "}, "dataset", "Give a name"),
        ({"dataset": True}, "dataset", "Give one name"),
        ({"studnet": {}}, "studnet", "“student”"),
        ({"epochs": 5}, "epochs", "[teacher] or [student]"),
        ({"student": 3}, "student", "table"),
        ({"student": {"seeds": [1]}}, "student.seeds", "above the first table"),
        ({"student": {"epoch": 5}}, "student.epoch", "“epochs”"),
        ({"student": {"lr": 1, "LR": 2}}, "student", "twice"),
        ({"student": {"epochs": 4}}, "student.epochs", "5 stages"),
        ({"student": {"epochs": 7.5}}, "student.epochs", "integer"),
        ({"student": {"epochs": True}}, "student.epochs", "not a number"),
        ({"student": {"epochs": []}}, "student.epochs", "at least one"),
        ({"student": {"lr": float("nan")}}, "student.lr", "finite"),
        ({"student": {"lr": [0.1, "0.1"]}}, "student.lr", "twice"),
        ({"student": {"model": "resnet-18"}}, "student.model", "“resnet18”"),
        ({"student": {"model": "timm/local-dir:/x"}}, "student.model", "timm/<name>"),
        ({"teacher": {"fraction": 10}}, "teacher.fraction", "less than or equal to 1"),
        ({"teacher": {"score": "confusion_aware"}}, "teacher.score", "“confusion-aware”"),
        ({"seeds": 3}, "seeds", "[0, 1, 2]"),
        ({"seeds": [1, 1]}, "seeds", "twice"),
        ({"seeds": [-1]}, "seeds", "greater than or equal to 0"),
        ({"arms": ["anticurriculum"]}, "arms", "“anti-curriculum”"),
        ({"arms": ["12344"]}, "arms", "each of the bins 1 to 5"),
        ({"arms": ["21345"], "curriculum": {"bins": [5, 3]}}, "arms", "1 to 3"),
    ],
)
def test_a_mistake_is_named_by_its_field(document, field, message):
    with pytest.raises(FieldError) as caught:
        read_design(NAMED | document)
    assert list(caught.value.fields) == [field]
    assert message in caught.value.fields[field]


def test_all_mistakes_are_reported_at_once():
    with pytest.raises(FieldError) as caught:
        read_design({"name": "x", "seeds": [], "teacher": {"lr": 0}})
    assert set(caught.value.fields) == {"dataset", "seeds", "teacher.lr"}


def test_free_text_and_pretrained_models_are_taken_as_given():
    given = {"teacher": {"upload": " My  model "}, "student": {"model": "timm/ResNet50.a1_in1k"}}
    (cell,) = read_design(NAMED | given).cells()
    assert (cell.teacher.upload, cell.student.model) == ("My model", "timm/resnet50.a1_in1k")


def test_arms_without_stages_may_be_short():
    design = read_design(NAMED | {"arms": ["baseline", "before-review"], "student": {"epochs": 1}})
    assert design.grid["student.epochs"] == [1]


words = st.sampled_from(["", "5", "0.5", "probe", "vgg16", "class", "baseline", "21", "\0", "²"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 12) | st.floats() | st.dates() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=1),
    max_leaves=3,
)
paths = [(s, name) for s, found in CATALOGUE.items() for name in found] + [(k,) for k in TOP_LEVEL]


@settings(seeded, max_examples=400)
@given(st.sampled_from(paths), values)
def test_any_value_is_refused_by_field_or_survives_storage(path, value):
    try:
        design = read_design(NAMED | {path[0]: {path[1]: value} if path[1:] else value})
    except FieldError as error:
        assert all(error.fields.values())
    else:
        assert read_design(json.loads(json.dumps(design.document(), allow_nan=False))) == design


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", presets())
def test_every_preset_expands_and_survives_as_a_file(name, scale, loaded, tmp_path):
    design = read_text(tmp_path, preset_file(name, scale, "pets"))
    assert design.subject == "questions" or len(expand(design, loaded)) == design.run_count
    assert read_text(tmp_path, study_file(design)) == design


def test_the_shared_study_files_expand(loaded):
    folder = ROOT.parent / "shared" / "studies"
    if not folder.is_dir():
        pytest.skip("the shared study files are absent")
    files = [path for path in folder.glob("*.toml") if path.stem != "question-types"]
    runs = {path.stem: len(expand(read_study_file(path), loaded)) for path in files}
    assert runs.items() >= {"quick": 8, "ordering-or-pacing": 48, "teacher-size": 3}.items()


def test_every_setting_is_documented_with_its_default_and_choices():
    text = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([\w.-]+)` \|(.*)", text, re.MULTILINE))
    assert {*TOP_LEVEL, *TRAINED_HERE, *presets()} - {*CATALOGUE} <= rows.keys()
    for section, found in CATALOGUE.items():
        for name, setting in found.items():
            default, meaning = rows[f"{section}.{name}"].split("|")[:2]
            assert json.loads(default.strip(" `")) == setting.default, name
            if setting.about.choices is not SCORES:
                shared = rows.get(f"student.{name}", "")
                assert all(f"`{c}`" in meaning + shared for c in setting.about.choices), name
    methods = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    assert [score for score in SCORES if f"| `{score}` |" not in methods] == []


def test_the_examples_in_the_docs_expand(loaded, tmp_path):
    text = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples and all(expand(read_text(tmp_path, each), loaded) for each in examples)
