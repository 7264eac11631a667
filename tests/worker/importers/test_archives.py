import io
import shutil
import stat
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def zipped(entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return file.getvalue()


def tarred(entries, mode="w"):
    """An entry's content is bytes, or the type and target of a link."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in entries:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    return file.getvalue()


def pets(desk, prefix=""):
    return [(prefix + name, desk.png(name)) for name in desk.PETS]


def saved(desk, name, content):
    return desk.folder(others={name: content}) / name


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("prefix", ["", "my pets/"])
def test_an_archive_gives_the_same_as_its_folder(desk, format, prefix):
    folder = desk.folder(prefix + name for name in desk.PETS)
    result = desk.add(shutil.make_archive(desk.root / "pets", format, folder))
    desk.check_pets(result)
    assert (result.names, result.skipped, result.report) == (list(desk.PETS), {}, "")


def test_an_uploaded_folder_that_holds_one_archive_works_as_the_archive(desk):
    litter = [("__MACOSX/pets/train/cat/._cat1.png", b"x"), ("pets/.DS_Store", b"x")]
    upload = desk.folder(others={"PETS.ZIP": zipped(pets(desk, "pets/") + litter)})
    result = desk.add(upload, limits={"max_samples": len(desk.PETS)})
    assert (result.names, result.skipped) == (list(desk.PETS), {})


def test_an_archive_for_each_split_may_stand_in_another(desk):
    train = zipped((n, c) for n, c in pets(desk) if n.startswith("train"))
    test = zipped((n.removeprefix("test/"), c) for n, c in pets(desk) if n.startswith("test"))
    path = saved(desk, "all.zip", zipped([("train.zip", train), ("test.zip", test)]))
    desk.check_pets(desk.add(path))


def test_backslashes_in_a_zip_are_folders(desk):
    entries = [(name.replace("/", "\\"), content) for name, content in pets(desk)]
    assert desk.add(saved(desk, "pets.zip", zipped(entries))).names == list(desk.PETS)


def test_names_are_utf8_even_where_the_zip_does_not_say_so(desk):
    plain = zipped((name.replace("cat/", "cafXX/"), content) for name, content in pets(desk))
    path = saved(desk, "mac.zip", plain.replace(b"cafXX", "café".encode()))
    assert desk.add(path).classes == ["café", "dog"]
    path = saved(desk, "dos.zip", plain.replace(b"cafXX", "cafés".encode("cp437")))
    assert "dos.zip has file names that are not UTF-8" in desk.refusal(path)


def test_bytes_that_are_not_utf8_in_a_tar_keep_classes_apart(desk):
    latin = [
        (n.replace("cat/", "th\udce9/").replace("dog/", "th\udce8/"), c) for n, c in pets(desk)
    ]
    assert desk.add(saved(desk, "pets.tar", tarred(latin))).classes == ["th%E8", "th%E9"]


@pytest.mark.parametrize(("name", "pack"), [("pets.zip", zipped), ("pets.tar", tarred)])
def test_an_entry_never_lands_outside_its_folder(desk, name, pack):
    strays = ["../../../../out.png", str(desk.root / "out.png"), "a\\..\\..\\out.png", "C:/out.png"]
    result = desk.add(saved(desk, name, pack(pets(desk) + [(s, desk.png(s)) for s in strays])))
    desk.check_pets(result)
    assert result.skipped == dict.fromkeys(strays, "its path leads outside the archive")
    assert not list(desk.root.rglob("out.png"))


def test_links_in_an_archive_are_not_followed_out_of_it(desk):
    outside = desk.folder(["private.png"]) / "private.png"
    links = [
        ("train/cat/soft.png", (tarfile.SYMTYPE, str(outside))),
        ("train/cat/hard.png", (tarfile.LNKTYPE, str(outside))),
        ("train/cat/twin.png", (tarfile.LNKTYPE, "train/cat/cat1.png")),
    ]
    result = desk.add(saved(desk, "pets.tar", tarred(pets(desk) + links)))
    assert result.skipped == {name: "it is a link" for name, _ in links[:2]}
    assert (result.pixels("train/cat/twin.png") == desk.pixels("cat1.png")).all()

    link = zipfile.ZipInfo("train/cat/soft.png")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    result = desk.add(saved(desk, "pets.zip", zipped([*pets(desk), (link, str(outside))])))
    assert result.skipped == {"train/cat/soft.png": "it is a link"}


def test_a_name_that_is_taken_or_too_long_is_listed(desk):
    names = ["train/cat/cat1.png", "train/cat/cat2.png/x.png", f"train/cat/{'x' * 300}.png"]
    result = desk.add(saved(desk, "pets.tar", tarred(pets(desk) + [(n, b"x") for n in names])))
    desk.check_pets(result)
    assert list(result.skipped) == names


def test_one_damaged_entry_of_a_zip_is_skipped(desk):
    content = zipped([*pets(desk), ("train/cat/bad.png", b"GOOD DATA")])
    result = desk.add(saved(desk, "pets.zip", content.replace(b"GOOD DATA", b"LOST DATA")))
    desk.check_pets(result)
    assert result.skipped == {"train/cat/bad.png": "it is damaged in the archive"}


def test_a_zip_with_a_password_is_refused(desk):
    content = bytearray(zipped(pets(desk)))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    assert "pets.zip needs a password" in desk.refusal(saved(desk, "pets.zip", bytes(content)))


@pytest.mark.parametrize("length", [12 * 1024, 12 * 1024 + 100, 12 * 1024 + 600])
def test_a_tar_cut_between_or_within_entries_is_refused(desk, length):
    path = saved(desk, "pets.tar", tarred(pets(desk))[:length])
    assert "pets.tar is damaged, incomplete" in desk.refusal(path)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(share=st.floats(0, 0.95), name=st.sampled_from(["pets.zip", "pets.tgz"]))
def test_a_download_that_broke_off_is_refused(new_desk, share, name):
    desk = new_desk()
    whole = zipped(pets(desk)) if name == "pets.zip" else tarred(pets(desk), "w:gz")
    path = saved(desk, name, whole[: int(share * len(whole))])
    assert f"{name} is damaged, incomplete" in desk.refusal(path)


@pytest.mark.parametrize(("name", "pack"), [("big.zip", zipped), ("big.tar", tarred)])
def test_unpacking_stops_at_the_limit(desk, name, pack):
    path = saved(desk, name, pack([*pets(desk), ("zeros.bin", bytes(100_000))]))
    message = desk.refusal(path, limits={"max_unpacked_bytes": 50_000})
    assert name in message
    assert "STEPWELL_MAX_UNPACKED_BYTES" in message


def test_a_few_pictures_beside_an_archive_do_not_hide_it(desk):
    folder = desk.folder(["a.png", "b.png", "c.png"])
    shutil.make_archive(folder / "pets", "zip", desk.folder(desk.PETS))
    desk.check_pets(desk.add(folder))
