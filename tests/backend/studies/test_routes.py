"""Studies of each kind, trained for real on tiny data."""

from pathlib import Path

import pytest

from stepwell.backend.studies import actions as study_actions
from stepwell.study.presets import presets
from stepwell.study.reading import read_study_file
from tests.support.installation import clothes

SHARED = Path(__file__).parents[4] / "shared" / "studies"


@pytest.fixture
def client(laptop, client_of):
    laptop.add_dataset(arrays=clothes(120, 50))
    return client_of(laptop)


def test_an_order_is_chosen_on_validation_and_confirmed_once_on_fresh_seeds(laptop, client):
    laptop.launch(arms=["pacing", "12345", "12354", "54321"], data={"validation": 0.2})
    assert client.post("/api/studies/1/confirm").status_code == 422
    laptop.work_off()
    study, found = laptop.study(1), client.get("/api/studies/1/orders").json()
    assert study["cells"][0]["sizes"]["train"] + study["cells"][0]["sizes"]["validation"] == 120
    best = max(study["cells"][0]["arms"][1:], key=lambda arm: arm["validation"])
    assert (found["ranked_by"], found["chosen"]) == ("validation", best["arm"])
    assert [client.post("/api/studies/1/confirm").json() for _ in range(2)] == [{"id": 2}] * 2
    laptop.work_off()
    again = laptop.study(2)
    assert again["document"]["arms"] == ["pacing", best["arm"]]
    assert again["document"]["seeds"] == list(range(1000, 1005))
    assert again["teachers"][0]["reused"]
    assert again["verdicts"][0]["text"] in client.get("/studies/1/orders").text


def test_orders_that_share_their_first_stages_are_identical_that_far(laptop, client):
    laptop.launch(arms=["12345"], arm={"swapped": {"like": "12354", "against": "12345"}})
    laptop.work_off()
    (row,) = client.get("/api/studies/1/efficiency").json()["verdicts"]
    assert [v["outcome"] == "identical" for v in row["stages"]] == [True] * 3 + [False] * 2


def test_adding_seeds_trains_only_what_is_missing_and_says_what_it_costs(laptop, client):
    laptop.launch(arms=["baseline", "pacing"])
    laptop.work_off()
    assert 'id="looks"' not in client.get("/studies/1").text
    client.post("/api/studies/1/seeds", json={"count": 1})
    assert laptop.work_off() == 2
    assert laptop.study(1)["verdicts"][0]["seeds"] == 3
    assert "weakens a verdict" in client.get("/studies/1").text
    assert "Seeds were added 1 time" in client.get("/api/studies/1/export/methods.txt").text


def test_every_preset_trains_and_has_its_pages_and_its_report(laptop, client):
    small = {"model": "small-cnn", "epochs": 5, "batch_size": 64}
    for preset in (each for each in presets().values() if each.subject == "samples"):
        document = preset.document
        sized = {role: document[role] | small for role in ("teacher", "student")}
        study = laptop.launch(**document | sized | {"seeds": [0]})
        laptop.work_off()
        found = laptop.study(study)
        assert found["state"] == "finished"
        if found["document"]["curriculum"]["budget"] == "steps":
            assert len({(r["cell"], r["steps"]) for r in found["runs"]}) == len(found["cells"])
        last = len(found["cells"]) - 1
        pages = [f"/studies/{study}{tab}?cell={last}" for tab in ("", "/efficiency", "/orders")]
        pages += [f"/datasets/1/difficulty?scoring={found['cells'][last]['scoring']['id']}"]
        pages += [f"/api/studies/{study}/export/report.html", f"/runs/{found['runs'][-1]['id']}"]
        assert [path for path in pages if client.get(path).status_code != 200] == []
    assert client.delete("/api/datasets/1").status_code == 204
    assert not list((laptop.folder / "home" / "files" / "arrays").iterdir())


@pytest.mark.skipif(not SHARED.is_dir(), reason="the shared study files are absent")
def test_the_papers_table_has_48_runs_and_one_teacher_and_trains_both_models(laptop, client_of):
    laptop.add_dataset("cifar10", clothes(10, 10))
    text = (SHARED / "ordering-or-pacing.toml").read_text(encoding="utf-8")
    path = laptop.folder / "table.toml"
    path.write_text(text)
    whole = client_of(laptop).post("/api/studies/preview", json=read_study_file(path).document())
    assert (whole.json()["runs"]["new"], whole.json()["teachers"]["new"]) == (48, 1)
    shorter = {"[0, 1, 2]": "[0]", "= 30": "= 1", "= 100": "= 2", ', "stage-cosine"': ""}
    for old, new in (shorter | {'"baseline", "pacing", ': "", ', "anti-curriculum"': ""}).items():
        text = text.replace(old, new)
    path.write_text(text + "lr = 0.001\n[curriculum]\nbins = 2\n")
    study_actions.launch(laptop.services, read_study_file(path))
    laptop.work_off()
    study = laptop.study(1)
    assert [cell["variant"]["student.model"] for cell in study["cells"]] == ["resnet18", "vgg16"]
    assert [run["steps"] for run in study["runs"]] == [2, 2]


def test_the_curriculum_download_is_described_in_openapi(laptop, client_of):
    openapi = client_of(laptop).get("/openapi.json").json()
    reply = openapi["paths"]["/api/runs/{run_id}/curriculum"]["get"]["responses"]["200"]
    name = reply["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    required = openapi["components"]["schemas"][name]["required"]
    assert {"stepwell_curriculum", "plan", "index", "ranks"} <= {*required}
