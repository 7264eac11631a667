"""Backups, carrying work to a team, and clearing files."""

import zipfile

import pytest

from stepwell.backend.admin import backups, merging
from stepwell.backend.db.tables import Table
from stepwell.backend.storage import cleanup
from stepwell.backend.studies import actions as study_actions
from stepwell.errors import InputError
from tests.support.installation import clothes
from tests.support.team import enrol

ONE_RUN = {"arms": ["baseline"], "seeds": [0]}


def results(study):
    return [run["stages"] for run in study["runs"]], [v["text"] for v in study["verdicts"]]


def test_a_backup_accounts_for_every_table():
    assert {*merging.NATURAL_KEYS, *merging.TRANSIENT} == {*Table.metadata.tables}


def test_a_team_is_restored_whole_with_its_ids_and_accounts(
    team, laptop, studied, bucket, client_of
):
    team.settings["storage_url"] = bucket.new_url()
    team.copy_of(studied)
    member = enrol(team, "member", "member")
    unfinished = team.launch(arms=["baseline"], seeds=[9])
    team.run("backup", laptop.folder / "all.zip")
    assert "studies: 2" in laptop.run("restore", "all.zip").stdout
    assert laptop.study(1) == studied.study(1)
    assert client_of(laptop).get("/api/runs/2/weights", headers=member).status_code == 200
    assert (unfinished, laptop.work_off()) == (2, 1)
    assert not any(laptop.copy_of(team).added.values())


def test_a_laptops_work_joins_a_teams_own(team, laptop, studied, client_of):
    laptop.copy_of(studied)
    items = {"item": ["1:0:pacing", "run:2"]}
    client_of(laptop).post("/api/comparisons", params=items, json={"title": "Carried"})
    enrol(laptop, "stranger", "admin")
    client, member = client_of(team), enrol(team, "member", "member")
    team.add_dataset("tiny", clothes(100, 50))
    team.launch(**ONE_RUN)
    team.work_off()
    team.add_dataset("the same")
    before, waiting = team.study(1), team.launch(**ONE_RUN, dataset="the same")

    notes = team.copy_of(laptop).notes
    assert any("“tiny (2)”" in note for note in notes) and any("left out" in note for note in notes)
    assert team.study(1) == before
    assert results(team.study(3)) == results(studied.study(1))
    assert (team.study(waiting)["state"], team.work_off()) == ("finished", 0)
    carried = client.get("/api/compare?saved=1", headers=member).json()["arms"]
    expected = client_of(studied).get("/api/compare", params=items).json()["arms"]
    assert [arm["accuracy"] for arm in carried] == [arm["accuracy"] for arm in expected]


@pytest.mark.parametrize("damage", ["cut", "changed"])
def test_a_damaged_backup_adds_nothing(laptop, studied, damage):
    whole, damaged = laptop.folder / "whole.zip", laptop.folder / "damaged.zip"
    backups.back_up(studied.services, whole, lambda _: None)
    damaged.write_bytes(whole.read_bytes()[:-100])
    if damage == "changed":
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged, "w") as copy:
            for name in source.namelist():
                copy.writestr(name, source.read(name) + b"!" * name.endswith(".safetensors"))
    with pytest.raises(InputError, match="damaged"):
        backups.restore(laptop.services, damaged, lambda _: None)
    assert laptop.run("study", "show", 1, check=False).returncode == 1


@pytest.mark.parametrize("where", ["folder", "bucket"])
def test_cleaning_clears_old_unused_files_and_nothing_else(laptop, where, request, monkeypatch):
    if where == "bucket":
        laptop.settings["storage_url"] = request.getfixturevalue("bucket").new_url()
    services = laptop.services
    laptop.add_dataset()
    laptop.launch(**ONE_RUN)
    laptop.work_off()
    in_use = {*services.files.listing()}
    second = laptop.launch(**ONE_RUN | {"seeds": [0, 1]})
    laptop.work_off()
    study_actions.delete(services, second)
    with services.files.scratch() as folder:
        (folder / "notes").write_text("Not Stepwell's")
        in_use.add(services.files.put(folder / "notes", "notes.txt"))
    assert cleanup.clean(services) == (0, 0)
    monkeypatch.setattr(cleanup, "GRACE_SECONDS", -60)
    assert cleanup.clean(services, dry_run=True) == cleanup.clean(services) != (0, 0)
    assert {*services.files.listing()} == in_use == {*services.files.local_cache().listing()}
