"""Scoring a dataset with uploaded logits or scores, and the warnings about them."""

import numpy as np
import pytest

from tests.support.api import score_by, upload
from tests.support.installation import TINY, clothes


@pytest.fixture
def client(laptop, client_of):
    return client_of(laptop)


def cautions(client, scoring):
    view = client.get(f"/api/datasets/1/difficulty?scoring={scoring}").json()
    return {caution["kind"]: caution["text"] for caution in view["cautions"]}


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
