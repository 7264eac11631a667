"""Stores what this release writes, in a folder NAME: `python -m tests.formats.make NAME`."""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from fastapi.testclient import TestClient

from stepwell import CurriculumSampler
from stepwell.backend.app import create_app
from tests.support.installation import TINY, Installation, clothes
from tests.support.logged import log
from tests.support.shapes import STUDY
from tests.support.team import enrol

DATA = 60, 20
PEOPLE = ("admin", "member", "viewer")
"""Each has the role of that name."""
RECORDED = (
    "/studies/1",
    "/studies/2",
    "/studies/2/tasks",
    "/studies/3",
    "/compare?saved=1",
    "/datasets/1/review?split=test",
    "/datasets/3",
    "/people",
)


def fill(stepwell):
    stepwell.add_dataset(arrays=clothes(*DATA))
    stepwell.add_questions()
    client = TestClient(create_app(stepwell.services), base_url="http://localhost")
    client.event_hooks["response"] = [lambda response: response.raise_for_status()]
    study = TINY | {"arms": ["pacing", "curriculum"], "seeds": [0]}
    client.post("/api/studies", json=study)
    tokens = {role: enrol(stepwell, role, role) for role in PEOPLE}

    client.headers.update(tokens["member"])
    student = STUDY["student"] | {"model": "question-only", "width": 8}
    client.post(
        "/api/studies", json=STUDY | {"arms": ["random-tasks", "dynamic"], "student": student}
    )
    client.post("/api/studies", json=study | {"name": "Logged", "arms": ["pacing"]})
    stepwell.work_off()
    log(client, 3, "mine", 0, clothes(*DATA)["test_labels"], settings={"model": "My own"})
    for decision in (
        {"split": "test", "index": 3, "action": "exclude"},
        {"index": 1, "action": "relabel", "label": 7},
        {"index": 2, "action": "exclude"},
    ):
        client.post("/api/datasets/1/decisions", json=decision)
    client.delete("/api/datasets/1/decisions/3")
    client.post("/api/datasets/1/versions", json={})
    items = {"item": ["1:0:pacing", "1:0:curriculum"]}
    client.post("/api/comparisons", params=items, json={"title": "Kept", "notes": "Noted"})
    link = client.post("/api/shares", json={"kind": "comparison", "id": 1}).json()["link"]

    client.headers.update(tokens["admin"])
    client.patch("/api/studies/1", json={"tags": ["kept"]})
    client.post("/api/comparisons/1/comments", json={"text": "Kept too"})
    return client, {
        "link": link,
        "study_link": client.post("/api/shares", json={"kind": "study", "id": 1}).json()["link"],
        "invitation": client.post("/api/invitations", json={"role": "member"}).json()["secret"],
        "tokens": tokens,
        "replies": {path: client.get(f"/api{path}").json() for path in RECORDED},
    }


def download(client, target):
    """Returns what the curriculum yields, and the logits that the weights give."""
    run = next(r for r in client.get("/api/studies/1").json()["runs"] if r["arm"] == "curriculum")
    for what, name in (("weights", "weights.safetensors"), ("curriculum", "curriculum.json")):
        (target / name).write_bytes(client.get(f"/api/runs/{run['id']}/{what}").content)
    return {"epochs": epochs_in(target / "curriculum.json"), "logits": logits_of(target).tolist()}


def epochs_in(path):
    sampler = CurriculumSampler.from_file(path)
    return [sampler.set_epoch(epoch) or list(sampler) for epoch in range(TINY["student"]["epochs"])]


def logits_of(folder):
    import torch

    from stepwell import load_model

    images = torch.from_numpy(clothes(*DATA)["test_images"]).permute(0, 3, 1, 2) / 255
    return load_model(folder / "weights.safetensors")(images).detach().numpy()


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(sys.argv[1])
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with closing(Installation(Path())) as made:
            client, expected = fill(made)
            (target / "downloads.json").write_text(json.dumps(download(client, target)))
            made.run("backup", target / "backup.zip")
        Path("home/expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(target / "home"), "zip", "home")
