"""What an import is called, and how its messages read, on a page and in a command."""

import csv

import pytest
from PIL import Image

from stepwell.arrays.importing import ImportOptions
from stepwell.cli.datasets import export, import_here
from stepwell.errors import InputError


def test_the_default_name_loses_only_the_suffix_of_the_format(laptop, client_of):
    client = client_of(laptop)
    for location in ("/a/tiny.v2.final.zip", "/a/pets.v1.tar.gz", "/a/photos.2024/"):
        client.post("/api/datasets", json={"location": location})
    names = {job["name"] for job in client.get("/api/datasets").json()["imports"]}
    assert names == {"tiny.v2.final", "pets.v1", "photos.2024"}


def test_a_page_names_the_field_where_a_command_names_the_flag(laptop, client_of, tmp_path):
    folder, client = tmp_path / "pets", client_of(laptop)
    for number in range(10):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), number).save(folder / "ab"[number % 2] / f"{number}.png")
    (table := folder / "notes.csv").write_text("shot,sold --size S\n")

    added = import_here(laptop.services, str(folder), "pets", ImportOptions())
    assert "choose it with --file-column" in added["warnings"][0]
    client.post("/api/datasets", json={"location": str(table)})
    laptop.work_off()
    for address in (f"/datasets/{added['id']}", "/datasets"):
        page = client.get(address).text
        assert "“sold --size S”" in page
        assert "choose it with the field “File column”" in page
        assert "--file-column" not in page
    assert ">File column</label>" in page


def test_texts_are_exported_as_a_table_that_imports_as_the_same_data(laptop, tmp_path, monkeypatch):
    source, to = tmp_path / "texts.csv", tmp_path / "out.csv"
    source.write_text("text,label,split\n=1+1,10,train\nSoon,2,test\nCafé,2,train\n", "utf-8")
    monkeypatch.setattr("stepwell.cli.datasets.open_services", lambda: laptop.services)
    import_here(laptop.services, str(source), "texts", ImportOptions())
    export("texts", to)
    assert list(csv.reader(to.read_text("utf-8").splitlines())) == [
        ["split", "index", "id", "text", "label", "label_index"],
        ["train", "0", "train/0", "'=1+1", "10", "1"],
        ["train", "1", "train/1", "Café", "2", "0"],
        ["test", "0", "test/0", "Soon", "2", "0"],
    ]
    import_here(laptop.services, str(to), "again", ImportOptions())
    export("again", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == to.read_bytes()
    with pytest.raises(InputError, match=r"give --to a \.csv"):
        export("texts", tmp_path / "out.npz")
