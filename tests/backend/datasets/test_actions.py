"""Adding and renaming datasets through the API."""

import numpy as np
import pytest

from tests.support.api import npz, stored_files, upload
from tests.support.installation import clothes
from tests.support.team import enrol


@pytest.fixture
def client(laptop, client_of):
    return client_of(laptop)


def test_an_upload_becomes_a_dataset_and_is_then_removed(laptop, client):
    body = {"location": upload(client, "../my clothes.npz", npz(**clothes())), "name": "mine"}
    assert client.post("/api/datasets", json=body).status_code == 202
    assert "being imported" in client.post("/api/datasets", json=body).json()["fields"]["name"]
    laptop.work_off()
    view = client.get("/api/datasets").json()
    assert (view["imports"], [(d["name"], d["train"]) for d in view["datasets"]]) == (
        [],
        [("mine", 300)],
    )
    assert {path.parent.name for path in stored_files(laptop)} == {"arrays"}


def test_a_failed_import_says_why_and_leaves_nothing(laptop, client):
    client.post("/api/datasets", json={"location": upload(client, "broken.zip", b"no zip")})
    laptop.work_off()
    (job,) = client.get("/api/datasets").json()["imports"]
    assert "broken.zip" in job["error"]
    assert "uploads/" not in job["error"]
    assert stored_files(laptop) == set()
    client.delete(f"/api/imports/{job['id']}")
    assert client.get("/api/datasets").json()["imports"] == []


def test_an_upload_past_the_limit_is_refused_by_the_limits_name(laptop, client_of):
    laptop.settings["max_upload_bytes"] = 10
    for content in (bytes(11), iter([bytes(6), bytes(6)])):
        reply = client_of(laptop).post("/api/uploads?filename=big.zip", content=content)
        assert "STEPWELL_MAX_UPLOAD_BYTES" in reply.json()["error"]
    assert stored_files(laptop) == set()


def test_a_shared_server_imports_only_from_the_listed_folders(laptop, client_of, tmp_path):
    (tmp_path / "open").mkdir()
    for path in ("open/a.npz", "b.npz"):
        np.savez(tmp_path / path, **clothes())
    laptop.settings["import_roots"] = str(tmp_path / "open")
    client = client_of(laptop, local=False)
    client.headers.update(enrol(laptop, "member", "member"))
    for path in ("open/a.npz", "open/../b.npz"):
        client.post("/api/datasets", json={"location": str(tmp_path / path)})
    laptop.work_off()
    view = client.get("/api/datasets").json()
    assert [dataset["name"] for dataset in view["datasets"]] == ["a"]
    assert "outside the folders" in view["imports"][0]["error"]


def test_a_renamed_dataset_keeps_its_studies(laptop, client):
    laptop.add_dataset()
    laptop.add_dataset("other")
    study = laptop.launch(arms=["baseline"], seeds=[0])
    assert "name" in client.patch("/api/datasets/1", json={"name": "other"}).json()["fields"]
    client.patch("/api/datasets/1", json={"name": "renamed"})
    client.post(f"/api/studies/{study}/seeds", json={"count": 1})
    assert laptop.study(study)["document"]["dataset"] == "renamed"
    assert len(laptop.study(study)["runs"]) == 2
