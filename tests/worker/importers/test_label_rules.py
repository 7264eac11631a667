import shutil

import pytest


def rows(desk):
    """File, label and split of the pets, kept in one folder."""
    parts = (name.split("/") for name in desk.PETS)
    return [(f"images/{file}", label, split) for split, label, file in parts]


def text(header, lines, separator=","):
    return "".join(separator.join(line) + "\n" for line in [header.split(","), *lines])


def laid_out(desk, tables):
    return desk.folder([file for file, _, _ in rows(desk)], tables)


def test_a_table_gives_the_same_by_its_path_its_folder_or_a_zip(desk):
    folder = laid_out(desk, {"labels.csv": text("file,label,split", rows(desk))})
    archive = shutil.make_archive(desk.root / "pets", "zip", folder.parent, folder.name)
    for location in (folder / "labels.csv", folder, archive):
        result = desk.add(location)
        desk.check_pets(result)
        assert result.names == [file for file, _, _ in rows(desk)]
        assert (result.skipped, result.report) == ({}, "")


def test_a_table_saved_by_a_spreadsheet_reads_like_the_clean_one(desk):
    lines = [(file.replace("/", "\\"), f" {label}", s.upper()) for file, label, s in rows(desk)]
    saved = "\ufeffMy pets;;\n;;\n" + text("File Name,CLASS ,Subset", lines, ";") + ";;\n\n"
    folder = laid_out(desk, {"Pets.CSV": saved.replace("\n", "\r\n")})
    desk.check_pets(desk.add(folder / "Pets.CSV"))


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: f"./images/{name}",
        lambda name: f"C:\\Users\\me\\pets\\images\\{name}",
        lambda name: f"/elsewhere/pets/images/{name}",
        lambda name: name,
        lambda name: name.upper(),
        lambda name: name.removesuffix(".png"),
    ],
)
def test_files_are_found_however_their_paths_are_written(desk, spell):
    lines = [(spell(file.removeprefix("images/")), *rest) for file, *rest in rows(desk)]
    folder = laid_out(desk, {"labels.tsv": text("path,label,split", lines, "\t")})
    desk.check_pets(desk.add(folder / "labels.tsv"))


def test_a_table_may_stand_apart_from_its_images(desk):
    images = laid_out(desk, {})
    for base in (str(images), f"../{images.name}"):
        lines = [(f"{base}/{file}", *rest) for file, *rest in rows(desk)]
        desk.check_pets(desk.add(desk.folder(others={"a.csv": text("file,label,split", lines)})))


def test_a_table_for_each_split_beside_an_archive_of_the_images(desk):
    tables = {
        f"{split}Labels.csv": text(
            "id,label", [(f[7:-4], c) for f, c, s in rows(desk) if s == split]
        )
        for split in ("train", "test")
    }
    folder = desk.folder(others=tables | {"sample_submission.csv": "id,label\ncat6,dog\n"})
    shutil.make_archive(folder / "images", "zip", laid_out(desk, {}))
    result = desk.add(folder)
    desk.check_pets(result)
    assert "not used: “sample_submission.csv”" in result.report


def test_without_a_split_column_the_folders_tell_the_split(desk):
    names = [f"{split}/{file[7:]}" for file, _, split in rows(desk)]
    table = text("file,label", [(name, name.split("/")[1][:3]) for name in names])
    desk.check_pets(desk.add(desk.folder(names, {"labels.csv": table})))


def test_without_any_split_one_is_made(desk):
    table = text("file,label,dataset", [(file, label, "web") for file, label, _ in rows(desk)])
    result = desk.add(laid_out(desk, {"labels.csv": table}))
    assert result.snapshot.sizes == {"train": 12, "test": 2}
    assert "the column “dataset” names no splits" in result.report


def test_columns_can_be_chosen(desk):
    folder = laid_out(desk, {"labels.csv": "Pets\n" + text("shot,animal,use", rows(desk))})
    message = desk.refusal(folder)
    assert "labels.csv has no file column among “shot”, “animal”, “use”" in message
    assert "--file-column" in message
    chosen = {"file_column": "shot", "label_column": "Animal", "split_column": "use"}
    desk.check_pets(desk.add(folder, **chosen))
    assert "Did you mean “animal”?" in desk.refusal(folder, **chosen | {"label_column": "aminal"})


def test_a_chosen_column_without_a_table_is_refused(desk):
    assert "no table has it" in desk.refusal(desk.folder(desk.PETS), label_column="breed")


def test_labels_stay_text(desk):
    classes = ["1", "2", "007", "10", "<b>", "=1+1", "NA", "café"]
    lines = [(f"{n}.png", classes[n // 2]) for n in range(16)]
    result = desk.add(desk.folder(dict(lines), {"labels.csv": text("file,label", lines)}))
    assert result.classes == classes
    assert dict(result.train + result.test) == dict(lines)


def test_a_limit_keeps_the_first_rows(desk):
    folder = laid_out(desk, {"labels.csv": text("file,label,split", rows(desk)[::-1])})
    result = desk.add(folder, limit_train=6, limit_test=1)
    assert result.train == [row[:2] for row in rows(desk)[9:3:-1]]
    assert result.test == [("images/dog7.png", "dog")]


def test_rows_and_images_that_cannot_be_used_are_listed(desk):
    extra = [("gone.png", "cat", "train"), ("a.png", "", "train"), ("b.png", "cat", "trian")]
    table = text("file,label,split", [*rows(desk), *extra, ("", "cat", "test")])
    others = {name: desk.png(name) for name in ("a.png", "b.png", "c.png")}
    result = desk.add(laid_out(desk, others | {"t.csv": table}))
    desk.check_pets(result)
    assert result.skipped == {
        "gone.png": "the file is missing (t.csv, row 16)",
        "a.png": "it has no label (t.csv, row 17)",
        "b.png": "its split, “trian”, is not train, test or val (t.csv, row 18)",
        "t.csv, row 19": "the row names no file",
        "c.png": "it has no row in “t.csv”",
    }


def test_a_bare_name_is_told_apart_by_class_and_split_or_refused(desk):
    names = [f"{split}/{label}/1.png" for split in ("train", "test") for label in ("cat", "dog")]
    table = text("file,label,split", [name.split("/")[::-1] for name in names])
    assert desk.add(desk.folder(names, {"t.csv": table})).names == names
    folder = desk.folder(["a/1.png", "b/1.png"], {"t.csv": "file,label\n1.png,cat\n"})
    assert "t.csv, row 2: “1.png” could be any of “a/1.png”, “b/1.png”" in desk.refusal(folder)


def test_two_tables_that_could_both_be_the_labels_are_refused(desk):
    table = text("file,label,split", rows(desk))
    folder = laid_out(desk, {"old.csv": table, "new.csv": table})
    assert "Any of “new.csv”, “old.csv” could label" in desk.refusal(folder)


@pytest.mark.parametrize("table", ["a,b\n1,2\n", "file,label\ntrain/cat/cat1.png,cat\n"])
def test_a_stray_table_does_not_displace_class_folders(desk, table):
    result = desk.add(desk.folder(desk.PETS, {"notes.csv": table}))
    desk.check_pets(result)
    assert "notes.csv" in result.report


def test_a_table_beside_every_image_makes_a_short_report(desk):
    result = desk.add(desk.folder(desk.PETS, {f"{name}.csv": "x,y\n1,2\n" for name in desk.PETS}))
    desk.check_pets(result)
    assert len(result.report.splitlines()) == 4


def test_a_table_that_lists_every_image_outranks_the_class_folders(desk):
    lines = [(name, "fox" if "cat" in name else "dog") for name in desk.PETS]
    folder = desk.folder(desk.PETS, {"labels.csv": text("file,label", lines)})
    assert desk.add(folder).classes == ["dog", "fox"]


def test_a_table_without_its_images_or_rows_is_refused(desk):
    folder = desk.folder(others={"t.csv": text("file,label,split", rows(desk))})
    assert "images/cat1.png, because the file is missing (t.csv, row 2)" in desk.refusal(folder)
    assert "--text-column" in desk.refusal(folder)
    assert "has no rows" in desk.refusal(laid_out(desk, {"t.csv": "file,label\n"}))


def test_a_table_in_an_archive_reaches_nothing_outside_it(desk):
    outside = desk.folder(["private.png"]) / "private.png"
    table = text("file,label,split", [*rows(desk), (str(outside), "cat", "train")])
    archive = shutil.make_archive(desk.root / "pets", "zip", laid_out(desk, {"t.csv": table}))
    result = desk.add(archive)
    desk.check_pets(result)
    assert "outside the folders" in result.skipped[str(outside)]
