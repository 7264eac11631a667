import unicodedata
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def classes_alone(sizes):
    return [f"{label}/{label}-{n}.png" for label, size in sizes.items() for n in range(size)]


def test_split_and_class_folders_import_pixel_for_pixel(desk):
    result = desk.add(desk.folder(desk.PETS))
    desk.check_pets(result)
    assert result.names == list(desk.PETS)
    assert (result.snapshot.shape, result.skipped, result.report) == ([8, 8, 3], {}, "")


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "val"),
        ("Training Set", "Validation"),
        ("pets/train", "pets/test"),
        ("test/train", "test/test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "test/images"),
    ],
)
def test_splits_go_by_their_usual_names_and_may_be_wrapped(desk, train, test):
    folders = {"train": train, "test": test}
    names = [folders[name.split("/")[0]] + "/" + name.split("/", 1)[1] for name in desk.PETS]
    desk.check_pets(desk.add(desk.folder(names)))


def test_split_folders_may_stand_inside_the_class_folders(desk):
    names = ["{1}/{0}/{2}".format(*name.split("/")) for name in desk.PETS]
    desk.check_pets(desk.add(desk.folder(names)))


def test_stray_files_beside_a_wrapping_folder_are_listed(desk):
    folder = desk.folder([*(f"pets/{name}" for name in desk.PETS), "cover.png"], {"README": "hi"})
    result = desk.add(folder)
    assert result.names == list(desk.PETS)
    assert set(result.skipped) == {"cover.png", "README"}


def test_a_third_split_is_reported_as_unused(desk):
    result = desk.add(desk.folder([*desk.PETS, "val/cat/v.png"]))
    desk.check_pets(result)
    assert "“val” (1 sample) is not used" in result.report


@pytest.mark.parametrize("folder", ["test", "test/unknown", "test/test"])
def test_a_test_split_without_labels_is_set_aside(desk, folder):
    train = [name for name in desk.PETS if name.startswith("train")]
    result = desk.add(desk.folder([*train, f"{folder}/x.png"]))
    assert (result.classes, result.snapshot.sizes) == (["cat", "dog"], {"train": 8, "test": 2})
    assert "“test” (1 sample) is not used: it has no labels" in result.report


def test_without_a_test_split_a_seeded_stratified_one_is_made(desk):
    names = classes_alone({"cat": 20, "dog": 10})
    result, again = desk.add(desk.folder(names)), desk.add(desk.folder(names[::-1]))
    assert Counter(label for _, label in result.test) == {"cat": 4, "dog": 2}
    assert sorted(name for name, _ in result.train + result.test) == sorted(names)
    assert result.snapshot == again.snapshot
    assert "no test split" in result.report


def test_classes_may_be_called_train_or_test(desk):
    sizes = {"bus": 5, "train": 5, "test tube": 5}
    assert desk.add(desk.folder(classes_alone(sizes))).classes == ["bus", "test tube", "train"]


def test_folders_within_a_class_belong_to_it(desk):
    names = ["cat/2023/a.png", "cat/2024/b.png", "cat/c.png", "dog/d.png", "dog/old/e.png"]
    result = desk.add(desk.folder(names))
    assert sorted(result.train + result.test) == sorted((name, name[:3]) for name in names)


def test_litter_makes_neither_samples_nor_classes(desk):
    copy = desk.png("copy")
    litter = {
        ".DS_Store": "x",
        "train/.DS_Store": "x",
        "train/cat/._cat1.png": "x",
        "train/cat/Thumbs.db": "x",
        "train/cat/cat1.png:Zone.Identifier": "x",
        "train/.ipynb_checkpoints/cat1-checkpoint.png": copy,
        "train/dog/@eaDir/dog1.png/SYNOPHOTO_THUMB_S.png": copy,
        "__MACOSX/train/cat/cat1.png": copy,
    }
    result = desk.add(desk.folder(desk.PETS, litter))
    desk.check_pets(result)
    assert not result.skipped
    assert "Hidden and system files are left out" in result.report


def test_whatever_else_is_left_out_is_listed(desk):
    folder = desk.folder([*desk.PETS, "train/loose.png"], {"train/cat/notes.txt": "hello"})
    (folder / "train/bird").mkdir()
    (folder / "train/cat/gone.png").symlink_to(folder / "nowhere")
    (folder / "train/cat/loop").symlink_to(folder / "train")
    result = desk.add(folder)
    desk.check_pets(result)
    assert result.skipped == {
        "train/bird/": "the folder is empty",
        "train/cat/gone.png": "the link leads nowhere",
        "train/cat/loop": "the link leads back to a folder that holds it",
        "train/cat/notes.txt": "its name is not that of an image",
        "train/loose.png": "it has no label",
    }


def test_labels_match_by_name_when_a_split_lacks_a_class(desk):
    names = [*desk.PETS, "train/ant/a.png", "test/bee/b.png"]
    result = desk.add(desk.folder(names))
    assert result.classes == ["ant", "bee", "cat", "dog"]
    assert all(name.split("/")[1] == label for name, label in result.train + result.test)
    assert "Missing from the test split: 1 class, “ant”" in result.report
    assert "Missing from the train split: 1 class, “bee”" in result.report


def test_a_test_split_of_one_class_keeps_its_label(desk):
    names = [name for name in desk.PETS if not name.startswith("test/cat")]
    assert [label for _, label in desk.add(desk.folder(names)).test] == ["dog", "dog"]


def test_class_names_stay_text_and_numbers_sort_as_numbers(desk):
    classes = ["1", "2", "007", "10", "<b>", "=1+1", "NA", "café"]
    assert desk.add(desk.folder(classes_alone(dict.fromkeys(classes, 2)))).classes == classes


def test_an_accent_written_as_macos_does_is_the_same_class(desk):
    apart = unicodedata.normalize("NFD", "café")
    names = ["train/café/a.png", "train/tea/b.png", f"test/{apart}/c.png"]
    assert desk.add(desk.folder(names)).test == [("test/café/c.png", "café")]


def test_classes_that_differ_only_in_case_are_pointed_out(desk):
    result = desk.add(desk.folder([*desk.PETS[:10], "test/Cat/x.png"]))
    assert "differ only in letter case or spaces: “Cat”, “cat”" in result.report


def test_duplicates_are_imported_and_reported(desk):
    twins = {
        "train/cat/twin.png": desk.png("cat1.png"),
        "train/dog/twin.bmp": desk.encoded(desk.pixels("cat2.png"), "BMP"),
        "test/dog/twin.png": desk.png("dog1.png"),
    }
    result = desk.add(desk.folder(desk.PETS, twins))
    copies = result.files.load(result.extras["copies"])
    assert {result.names[i]: result.names[c] for i, c in enumerate(copies) if i != c} == {
        "train/cat/twin.png": "train/cat/cat1.png",
        "train/dog/twin.bmp": "train/cat/cat2.png",
        "test/dog/twin.png": "train/dog/dog1.png",
    }
    assert "within the train split: 2 images" in result.report
    assert "accuracy: 1 image (test/dog/twin.png = train/dog/dog1.png)" in result.report
    assert "two labels: 1 image (train/dog/twin.bmp = train/cat/cat2.png)" in result.report


@pytest.mark.parametrize("folders", [["cat"], ["train/cat", "test/cat"], ["pets/cat"]])
def test_one_class_is_refused(desk, folders):
    names = [f"{folder}/{number}.png" for folder in folders for number in range(5)]
    assert "all of one class, “cat”" in desk.refusal(desk.folder(names))


def test_a_tiny_class_is_kept_with_a_warning(desk):
    result = desk.add(desk.folder(classes_alone({"cat": 10, "dog": 10, "yak": 1})))
    assert ("yak/yak-0.png", "yak") in result.train
    assert "too few for every bin or fold: 1 class, “yak”" in result.report


@pytest.mark.parametrize("names", [["a.png", "b.png"], ["train/a.png", "test/b.png"]])
def test_images_without_class_folders_are_refused(desk, names):
    assert "not in a folder for each class" in desk.refusal(desk.folder(names))


def test_a_place_without_images_is_refused(desk):
    assert "It is empty" in desk.refusal(desk.folder())
    assert "It has “pets.rar”" in desk.refusal(desk.folder(others={"pets.rar": "x"}))
    assert "no file or folder at cifar-11" in desk.refusal("cifar-11")


def test_a_limit_on_folders_takes_from_every_class(desk):
    result = desk.add(desk.folder(desk.PETS), limit_train=4, limit_test=2)
    assert [label for _, label in result.train] == ["cat", "cat", "dog", "dog"]
    assert [label for _, label in result.test] == ["cat", "dog"]


class_names = st.text("abcXY 01.-é猫<=", min_size=1, max_size=6).filter(lambda name: name[0] != ".")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(sizes=st.dictionaries(class_names, st.integers(2, 6), min_size=2, max_size=4))
def test_every_image_keeps_its_folders_label_and_its_pixels(new_desk, sizes):
    desk, names = new_desk(), classes_alone(sizes)
    result = desk.add(desk.folder(names))
    assert sorted(result.train + result.test) == sorted((n, n.split("/")[0]) for n in names)
    assert {label for _, label in result.train} == {label for _, label in result.test} == set(sizes)
    assert all((result.pixels(name) == desk.pixels(name)).all() for name in names)


@pytest.mark.parametrize("tops", [("2019/{}", "2020/{}"), ("2019/train/{}", "2020/train/{}")])
def test_inner_folders_that_every_class_has_are_named(desk, tops):
    names = [f"{top.format(kind)}/{n}.png" for top in tops for kind in "ab" for n in range(3)]
    assert "Each holds folders called “a”, “b”" in desk.add(desk.folder(names)).report
