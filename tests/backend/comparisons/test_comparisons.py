"""From a number to the images, and across studies."""

import numpy as np
import pytest

from stepwell.backend.db.tables import Run
from tests.support.installation import TINY, clothes

LABELS = clothes()["test_labels"]


def runs_of(api, arm):
    return [run for run in api("/studies/1")["runs"] if run["arm"] == arm]


def right(studied, runs):
    with studied.services.database.read() as session:
        names = [session.get_one(Run, run["id"]).job.result["predicted"] for run in runs]
    return sum((studied.services.files.load(name) == LABELS).astype(int) for name in names)


def test_the_differing_images_are_those_of_the_stored_predictions(studied, api):
    ours, theirs = (right(studied, runs_of(api, arm)) for arm in ("curriculum", "pacing"))
    view = api("/differences", a="1:0:curriculum", b="1:0:pacing")
    assert view["difference"] == pytest.approx(api("/studies/1")["verdicts"][0]["difference"])
    for side, lead in zip(view["sides"], (ours - theirs, theirs - ours), strict=True):
        expected = sorted(np.flatnonzero(lead > 0), key=lambda index: -lead[index])
        assert side["wins"] == len(expected) > 0
        shown = [(card["index"], card["right"]) for card in side["samples"]]
        assert shown == [(i, [ours[i], theirs[i]]) for i in expected[:24]]
    for group in view["by_class"]:
        gain = (ours - theirs)[group["group"] == LABELS].mean() / 3
        assert group["difference"] == pytest.approx(gain)


def test_a_levels_images_and_a_stages_add_up_to_the_number_that_was_clicked(api):
    sides = {"a": "1:0:curriculum", "b": "1:0:pacing"}
    by_level = api("/studies/1")["verdicts"][0]["by_level"]
    assert api("/differences", **sides, level=4)["difference"] == pytest.approx(by_level[3])
    second = api("/studies/1/efficiency")["verdicts"][0]["stages"][1]
    assert api("/differences", **sides, epoch=2)["difference"] == pytest.approx(
        second["difference"]
    )


def test_a_comparison_repeats_the_studys_verdict_and_names_what_differs(api):
    view = api("/compare", item=["1:0:pacing", "1:0:curriculum"])
    assert view["verdicts"][0]["interval"] == api("/studies/1")["verdicts"][0]["interval"]
    assert view["differing"]["samples"] == ["5 random bins", "bins 1 2 3 4 5"]
    assert view["verdicts"][0]["notes"] == []
    twins = api("/compare", item=["1:0:curriculum", "1:0:12345"])
    assert twins["verdicts"][0]["outcome"] == "identical"


def test_a_saved_comparison_across_studies_flags_other_data_and_outlives_a_study(laptop, client_of):
    client, alone = client_of(laptop), {"arms": ["baseline"]}
    laptop.add_dataset()
    laptop.add_dataset("other", clothes(200, 80))
    laptop.launch(**alone)
    laptop.launch(**alone, dataset="other", student=TINY["student"] | {"lr": 0.05})
    laptop.work_off()
    items = {"item": ["1:0:baseline", "2:0:baseline"]}
    assert client.post("/api/comparisons", params=items, json={"title": " "}).status_code == 422
    client.post("/api/comparisons", params=items, json={"title": "<b>Two", "notes": "Why"})
    view = client.get("/api/compare?saved=1").json()
    assert (view["saved"]["notes"], view["images"]) == ("Why", None)
    assert view["verdicts"][0]["notes"] == [
        "They were tested on different samples or labels.",
        "More than one thing differs: dataset, lr.",
        "Unequal budgets: baseline (study 2) had 35 updates, baseline (study 1) 50.",
    ]
    assert "<title>&lt;b&gt;Two" in client.get("/api/compare/report.html?saved=1").text
    client.delete("/api/datasets/2")
    assert "have been deleted: baseline (study 2)" in client.get("/compare?saved=1").text
