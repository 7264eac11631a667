"""Adding, scoring, reviewing and deleting datasets through the API."""

import csv
import io

import numpy as np
import pytest

from tests.support.installation import TINY, clothes
from tests.support.team import enrol


@pytest.fixture
def client(laptop, client_of):
    return client_of(laptop)


def upload(client, filename, content):
    return client.post("/api/uploads", params={"filename": filename}, content=content).json()[
        "upload"
    ]


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def stored_files(stepwell):
    return {
        path for path in (stepwell.services.config.folder / "files").rglob("*") if path.is_file()
    }


def score_by(client, laptop, logits, **curriculum):
    body = {"file": upload(client, "mine.npz", npz(train_logits=logits)), "curriculum": curriculum}
    scoring = client.post("/api/datasets/1/scorings", json=body).json()["scoring"]
    laptop.work_off()
    return scoring


def cautions(client, scoring):
    view = client.get(f"/api/datasets/1/difficulty?scoring={scoring}").json()
    return {caution["kind"]: caution["text"] for caution in view["cautions"]}


def decide(client, index, action, dataset=1, **more):
    body = {"index": index, "action": action, "who": "tester"} | more
    return client.post(f"/api/datasets/{dataset}/decisions", json=body).json()["id"]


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


def test_uploaded_scores_drive_a_study_and_a_bad_file_is_refused_beside_its_field(laptop, client):
    laptop.add_dataset()
    rows = "index;score\n" + "".join(f"{index};{index % 3},5\n" for index in range(300))
    short = {"file": upload(client, "mine.csv", rows[:200].rpartition("\n")[0].encode())}
    assert (
        "mine.csv" in client.post("/api/datasets/1/scorings", json=short).json()["fields"]["file"]
    )
    client.post(
        "/api/datasets/1/scorings", json={"file": upload(client, "mine.csv", rows.encode())}
    )
    teacher = {"kind": "uploaded", "upload": "mine"}
    study = laptop.launch(arms=["pacing", "curriculum"], seeds=[0], teacher=teacher)
    laptop.work_off()
    found = laptop.study(study)
    assert (found["state"], found["runs"][0]["levels"]) == ("finished", None)
    assert cautions(client, 1)["ties"].startswith("100% of the training samples tie")
    for page in (
        "",
        "/difficulty",
        "/difficulty?split=test",
        "/grid",
        "/scores",
        "/samples/train/0",
    ):
        assert client.get(f"/datasets/1{page}").status_code == 200
    assert client.get(f"/studies/{study}").status_code == 200


def test_warnings_name_what_is_wrong_with_a_teacher_and_its_bins(laptop, client):
    arrays = clothes()
    arrays["test_images"][:2] = arrays["train_images"][:2]
    laptop.add_dataset(arrays=arrays)
    labels, noise = arrays["train_labels"], np.random.default_rng(0).normal(size=(300, 10))
    assert set(cautions(client, score_by(client, laptop, noise))) >= {"near-chance", "leak"}

    # Certain of every label, and the more so the lower its class.
    certain = noise + np.eye(10)[labels] * (100 - 8 * labels[:, None].astype(int))
    found = cautions(client, score_by(client, laptop, certain))
    assert set(found) == {"memorised", "absent-class", "leak"}
    assert found["leak"].startswith("2 of the 100 test images")
    assert "absent-class" not in cautions(
        client, score_by(client, laptop, certain, balance="class")
    )

    def in_form(**curriculum):
        own = {"teacher": {"kind": "uploaded", "upload": "mine-2"}, "curriculum": curriculum}
        preview = client.post("/api/studies/preview", json=TINY | own).json()
        return {caution["kind"] for caution in preview["cautions"]}

    assert in_form(bins=4) - in_form(bins=4, balance="class") == {"absent-class"}
    duplicates = client.get("/api/datasets/1/duplicates").json()
    assert (duplicates["count"], duplicates["across"]) == (2, 2)
    assert [card["split"] for card in duplicates["groups"][0]["samples"]] == ["train", "test"]


def test_two_classes_are_ranked_by_miss_and_the_pages_say_so(laptop, client):
    arrays = clothes() | {"classes": np.array(["even", "odd"])}
    laptop.add_dataset(arrays=arrays | {k: v % 2 for k, v in arrays.items() if "labels" in k})
    score_by(client, laptop, np.random.default_rng(0).normal(size=(300, 2)))
    for page in ("difficulty", "browse", "grid", "samples/train/0"):
        assert "With two classes" in client.get(f"/datasets/1/{page}").text


def test_the_queue_offers_the_least_believed_label_and_undo_brings_it_back(laptop, client):
    laptop.add_dataset()
    labels = clothes()["train_labels"]
    logits = 5.0 * np.eye(10)[labels]
    for index, strength in [(4, 7), (9, 20), (2, 12)]:
        logits[index, (labels[index] + 1) % 10] = strength
    score_by(client, laptop, logits)

    def queue():
        view = client.get("/api/datasets/1/review").json()
        return [view["current"]["index"], *(card["index"] for card in view["upcoming"])]

    assert queue() == [9, 2, 4]
    decision = decide(client, 9, "keep")
    assert queue() == [2, 4]
    client.delete(f"/api/datasets/1/decisions/{decision}")
    assert queue() == [9, 2, 4]


def test_a_teacher_that_saw_the_labels_gives_no_queue(api):
    assert not api("/datasets/1/review")["usable"]
    assert api("/datasets/1/review", split="test")["usable"]


def test_a_version_shares_the_pixels_and_is_compared_on_one_test_set(either, client_of):
    client, labels = client_of(either), clothes()["train_labels"]
    either.add_dataset()
    old_study = either.launch(arms=["baseline"], seeds=[0])
    either.work_off()
    before = either.study(old_study)
    assert "nothing would change" in client.post("/api/datasets/1/versions").json()["error"]
    decide(client, 1, "exclude")
    decide(client, 3, "exclude")
    decide(client, 3, "relabel", label=int(labels[3] + 1) % 10)
    sizes = {path.stat().st_size for path in stored_files(either)}
    known = stored_files(either)
    version = client.post("/api/datasets/1/versions").json()["id"]
    assert sum(path.stat().st_size for path in stored_files(either) - known) < 400 * 14 * 14 / 10
    assert 400 * 14 * 14 + 128 in sizes

    rows = list(
        csv.DictReader(io.StringIO(client.get(f"/api/datasets/{version}/samples.csv").text))
    )
    assert [int(row["label"]) for row in rows] == [
        labels[0],
        labels[2],
        (labels[3] + 1) % 10,
        *labels[4:],
    ]
    rows = csv.DictReader(io.StringIO(client.get(f"/api/datasets/{version}/decisions.csv").text))
    found = [(row["index"], row["action"], row["who"]) for row in rows]
    assert found == [("", "exclude", "tester"), ("2", "relabel", "tester")]
    assert either.study(old_study) == before

    study = client.post(f"/api/datasets/{version}/old-against-new").json()["id"]
    either.work_off()
    compared = either.study(study)
    assert [(v["effect"], v["seeds"]) for v in compared["verdicts"]] == [("review", 5)]
    assert compared["runs"][0]["id"] == before["runs"][0]["id"]
    assert [run["stages"][0]["samples"] for run in compared["runs"]] == [300] * 5 + [299] * 5

    assert client.get("/api/datasets/1").json()["deleted_with_it"]["studies"] == 1
    client.delete("/api/datasets/1")
    assert either.study(study)["runs"] == compared["runs"]
    for path in (f"/runs/{before['runs'][0]['id']}", f"/datasets/{version}/browse"):
        assert client.get(path).status_code == 200
    client.delete(f"/api/datasets/{version}")
    assert stored_files(either) == set()
    assert client.get("/api/studies").json()["studies"] == []


def test_mended_test_labels_hold_for_the_old_arm_too(laptop, client):
    laptop.add_dataset()
    decide(client, 0, "exclude", split="test")
    decide(client, 0, "exclude")
    version = client.post("/api/datasets/1/versions", json={"name": "mended"}).json()["id"]
    study = laptop.launch(dataset="mended", arms=["before-review", "baseline"], seeds=[0])
    laptop.work_off()
    assert client.get(f"/api/datasets/{version}").json()["summary"]["test"] == 99
    for run in laptop.study(study)["runs"]:
        assert run["accuracy"] * 99 == pytest.approx(round(run["accuracy"] * 99))
        assert run["accuracy"] > 0


def test_the_same_decisions_make_one_version_which_lists_and_exports_its_own_changes(
    laptop, client
):
    laptop.add_dataset()
    labels = clothes()["train_labels"]
    decide(client, 0, "relabel", label=(int(labels[0]) + 1) % 10)
    decide(client, 1, "exclude")
    decide(client, 2, "keep")
    assert [client.post("/api/datasets/1/versions").json()["id"] for _ in range(2)] == [2, 2]
    decide(client, 5, "exclude", dataset=2)
    assert client.post("/api/datasets/2/versions").json()["id"] == 3
    decide(client, 0, "exclude", dataset=2)

    def changes(version):
        listed = client.get(f"/api/datasets/{version}/changes").json()["changes"]
        table = client.get(f"/api/datasets/{version}/changes.csv").text.splitlines()[1:]
        assert [row.split(",")[3] for row in table] == [c["decision"]["action"] for c in listed]
        return [(each["index"], each["decision"]["action"]) for each in listed]

    assert changes(1) == []
    assert changes(2) == [(0, "relabel"), (None, "exclude")]
    assert changes(3) == [(None, "exclude")]
    assert 'href="/datasets/2/changes"' in client.get("/datasets/2").text
    assert client.get("/datasets/2/changes").text.count("data:image") == 2


def test_without_accounts_a_reviewer_undoes_what_was_decided_under_their_name(laptop, client):
    laptop.add_dataset()
    for index, name in enumerate(("Zo%C3%AB", "Al")):
        client.cookies["stepwell_reviewer"] = name
        decide(client, index, "exclude", who="")
    client.cookies["stepwell_reviewer"] = "Zo%C3%AB"
    review = client.get("/api/datasets/1/review").json()
    assert (review["reviewer"], review["undo"]) == ("Zoë", 1)
