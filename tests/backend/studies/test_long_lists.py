"""Many runs, arms and classes stay readable."""

import re


def test_runs_are_listed_with_their_last_epoch_and_their_curves_come_together(api, reader):
    listed, older = api("/runs", study=1, limit=2), api("/runs", offset=15)
    assert listed["more"] and [run["role"] for run in older["runs"]] == ["teacher"]
    ids = [run["id"] for run in listed["runs"]][::-1]
    for run, curves in zip(listed["runs"][::-1], api("/runs/curves", run=ids)["runs"], strict=True):
        whole = api(f"/runs/{run['id']}")
        assert (run["accuracy"], run["settings"]) == (whole["accuracy"], whole["settings"])
        assert curves["test_loss"] == [epoch["test_loss"] for epoch in whole["epochs"]]
    assert reader.get("/api/runs/curves?run=1&run=999").json()["error"] == "There is no run 999."


def test_classes_are_found_by_part_of_their_name(api, reader):
    found = api("/datasets/1/difficulty", find=" SHIRT")
    names = [found["dataset"]["classes"][label] for label in found["classes"]["shown"]]
    assert names == ["T-shirt/top", "Shirt"]
    for page in ("difficulty", "browse"):
        assert "No class has that" in reader.get(f"/datasets/1/{page}?find=zebra").text


def test_a_hundred_arms_are_paged_and_found(laptop, client_of):
    client = client_of(laptop)
    laptop.add_dataset()
    laptop.launch(arms=["pacing", "all-orders"], seeds=[0])

    def arms(query):
        return re.findall(r'<tr data-arm="(\w+)"', client.get(f"/studies/1?{query}").text)

    pages = [arms(f"page={page}") for page in range(6)]
    assert [len(own) for own in pages] == [24] * 5 + [1] and len(set().union(*pages)) == 121
    assert arms("find=543") == ["12543", "15432", "21543", "25431", "54312", "54321"]
    assert "91 more: use Find" in client.get("/compare").text
    offered = re.findall(r"item=1:0:(\w+)", client.get("/compare?find=tiny+5432").text)
    assert offered == ["15432", "54321"]
