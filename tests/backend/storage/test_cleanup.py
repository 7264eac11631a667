"""A delete frees its files, but never one that other work needs; and rows that have lost theirs."""

import json
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import select, text

from stepwell.arrays.files import Files
from stepwell.arrays.importing import ImportOptions
from stepwell.backend.admin import backups
from stepwell.backend.db.tables import Dataset, Job, SnapshotRow, Study
from stepwell.backend.queue.sweeper import Sweeper
from stepwell.cli.datasets import import_here
from stepwell.errors import InputError
from tests.support.installation import clothes
from tests.support.logged import log
from tests.support.programs import until

DATA = clothes(60, 20)
ONE_RUN = {"arms": ["baseline"], "seeds": [0]}
NOISY = ONE_RUN | {"data": {"noise": 0.2}}
LOGITS = np.random.default_rng(0).random((60, 10))


def referred(stepwell):
    columns = (SnapshotRow.content, Dataset.extras, Job.spec, Job.result)
    with stepwell.services.database.read() as session:
        rows = [session.scalars(select(column)).all() for column in columns]
    return {*re.findall(r"arrays/\w+\.\w+", json.dumps(rows))}


def stored(stepwell):
    return {*stepwell.services.files.listing()}


def assert_only_what_rows_refer_to_is_left(stepwell):
    assert referred(stepwell) - stored(stepwell) == set()
    with Sweeper(stepwell.services):
        until(lambda: stored(stepwell) == referred(stepwell))


def add_smaller(stepwell):
    """Other pixels, with the labels, splits and names of dataset 1."""
    source = str(stepwell.folder / "data.npz")
    return import_here(stepwell.services, source, "smaller", ImportOptions(size=12))


def importing(stepwell, client):
    return lambda: add_smaller(stepwell)


def importing_in_a_job(stepwell, client):
    source = str(stepwell.folder / "data.npz")
    client.post("/api/datasets", json={"location": source, "name": "smaller", "size": 12})
    return stepwell.work_off


def uploading(stepwell, client):
    add_smaller(stepwell)
    stepwell.add_logits(1, train_logits=LOGITS)
    return lambda: stepwell.add_logits(2, train_logits=LOGITS)


def scoring(stepwell, client):
    add_smaller(stepwell)
    for dataset in (1, 2):
        stepwell.work_off()
        teacher = stepwell.add_logits(dataset, train_logits=LOGITS)
        client.post(f"/api/datasets/{dataset}/scorings", json={"teacher": teacher})
    return stepwell.work_off


def launching(stepwell, client):
    add_smaller(stepwell)
    stepwell.launch(**NOISY)
    return lambda: stepwell.launch(**NOISY, dataset="smaller")


def logging_a_run(stepwell, client):
    add_smaller(stepwell)
    for dataset in ("tiny", "smaller"):
        stepwell.launch(**ONE_RUN, dataset=dataset)
    log(client, 1, "mine", 0, DATA["test_labels"])
    return lambda: log(client, 2, "mine", 0, DATA["test_labels"]).raise_for_status()


def making_a_version(stepwell, client):
    add_smaller(stepwell)
    client.post("/api/datasets/1/decisions", json={"index": 1, "action": "exclude"})
    client.post("/api/datasets/2/decisions", json={"index": 1, "action": "exclude"})
    return lambda: client.post("/api/datasets/2/versions", json={}).raise_for_status()


def restoring(stepwell, client):
    backups.back_up(stepwell.services, path := stepwell.folder / "all.zip", lambda _: None)
    return lambda: backups.restore(stepwell.services, path, lambda _: None)


@pytest.mark.parametrize(
    "prepare",
    [
        importing, importing_in_a_job, uploading, scoring, launching, logging_a_run,
        making_a_version, restoring,
    ],
)  # fmt: skip
def test_a_delete_just_after_a_shared_file_is_saved_spares_it(
    prepare, laptop, client_of, monkeypatch
):
    laptop.add_dataset(arrays=DATA)
    work = prepare(laptop, client := client_of(laptop))
    put, old, deleted = Files.put, stored(laptop), []

    def put_and_delete(*arguments):
        if (name := put(*arguments)) in old and not deleted:
            deleted.append(client.delete("/api/datasets/1").status_code)
        return name

    monkeypatch.setattr(Files, "put", put_and_delete)
    work()
    assert deleted == [204]
    assert_only_what_rows_refer_to_is_left(laptop)
    assert client.get("/datasets").status_code == 200


def test_an_import_waits_for_a_removal_that_is_under_way(either, client_of, monkeypatch):
    either.add_dataset(arrays=DATA)
    remove, removing, saving = Files.remove, threading.Event(), threading.Event()

    def remove_late(*arguments):
        removing.set()
        saving.wait()
        remove(*arguments)

    monkeypatch.setattr(Files, "remove", remove_late)
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(client_of(either).delete, "/api/datasets/1")
        removing.wait()
        adding = pool.submit(add_smaller, either)
        try:
            until(lambda: adding.done() or is_waiting_for_a_removal(either))
        finally:
            saving.set()
    assert (deleting.result().status_code, adding.result()["train"]) == (204, 60)
    assert_only_what_rows_refer_to_is_left(either)


def is_waiting_for_a_removal(stepwell):
    both = "SELECT name FROM file_locks GROUP BY name HAVING count(*) > 1"
    with stepwell.services.database.read() as session:
        return session.scalar(text(both))


def test_a_backup_under_way_keeps_the_files_of_a_dataset_that_is_deleted(laptop, client_of):
    laptop.add_dataset(arrays=DATA)
    client, every, path = client_of(laptop), stored(laptop), laptop.folder / "all.zip"
    assert not backups.back_up(laptop.services, path, lambda _: client.delete("/api/datasets/1"))
    with zipfile.ZipFile(path) as archive:
        assert {f"files/{name}" for name in every} <= {*archive.namelist()}
    assert referred(laptop) == set()
    assert_only_what_rows_refer_to_is_left(laptop)


def test_two_imports_of_one_upload_both_get_it(laptop, client_of):
    np.savez(path := laptop.folder / "data.npz", **DATA)
    client = client_of(laptop)
    sent = client.post("/api/uploads?filename=data.npz", content=path.read_bytes()).json()
    for name in ("one", "other"):
        client.post("/api/datasets", json={"location": sent["upload"], "name": name})
    laptop.work_off()
    assert len(client.get("/api/datasets").json()["datasets"]) == 2
    assert stored(laptop) == referred(laptop)


def test_deleting_and_failing_leave_no_file_behind(laptop, client_of, monkeypatch):
    laptop.add_dataset(arrays=DATA)
    client, of_the_dataset = client_of(laptop), stored(laptop)
    laptop.launch(**ONE_RUN)
    laptop.work_off()
    with_the_study = stored(laptop)
    client.delete("/api/studies/1")
    assert of_the_dataset < referred(laptop) < with_the_study
    assert_only_what_rows_refer_to_is_left(laptop)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="taken meanwhile"):
        patch.setattr("stepwell.backend.datasets.queries.add_dataset", refuse)
        add_smaller(laptop)
    assert stored(laptop) == referred(laptop)
    client.delete("/api/datasets/1")
    assert stored(laptop) == set()


def refuse(*_):
    raise InputError("The name was taken meanwhile.")


@pytest.fixture
def damaged(laptop):
    """Dataset 2 has lost its labels, and study 1 its record. Dataset 1 and study 2 are whole."""
    laptop.add_dataset(arrays=DATA)
    laptop.add_dataset("damaged", clothes(50, 10))
    for name in ("Damaged", "Whole"):
        laptop.launch(**ONE_RUN, name=name)
    with laptop.services.database.write() as session:
        laptop.services.files.local(session.get_one(Dataset, 2).snapshot.value.labels).unlink()
        study = session.get_one(Study, 1)
        study.document = study.document | {"arms": ["gone"]}
    return laptop


def test_a_broken_row_breaks_no_list_and_can_be_deleted(damaged, client_of):
    client = client_of(damaged)
    for path in ("/", "/datasets", "/datasets/1", "/compare", "/workers", "/studies/new"):
        assert client.get(path).status_code == 200, path
    for kind, page, broken in (("studies", "/", 1), ("datasets", "/datasets", 2)):
        rows = client.get(f"/api/{kind}").json()[kind]
        assert {row["id"]: bool(row["broken"]) for row in rows} == {broken: True, 3 - broken: False}
        assert f"DELETE /api/{kind}/{broken}" in client.get(page).text
    assert "A stored file is missing" in client.get("/datasets/2").text
    for path in ("/api/studies/1", "/api/datasets/2"):
        assert client.delete(path).status_code == 204


def test_a_backup_names_the_dataset_that_lacks_a_file_and_holds_the_rest(damaged, team):
    assert "Warning: “damaged”" in damaged.run("backup", "all.zip").stderr
    restored = backups.restore(team.services, damaged.folder / "all.zip", lambda _: None)
    assert restored.added["datasets"] == 2 and "“damaged”" in restored.notes[0]
    assert stored(team) == stored(damaged)
