"""Stores a small home in the format of this release: `python -m tests.formats.make NAME`."""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from fastapi.testclient import TestClient

from stepwell.backend.app import create_app
from tests.support.installation import TINY, Installation, clothes
from tests.support.shapes import STUDY
from tests.support.team import enrol

RECORDED = (
    "/studies/1",
    "/studies/2",
    "/studies/2/tasks",
    "/compare?saved=1",
    "/datasets/1/review?split=test",
)


def fill(stepwell):
    stepwell.add_dataset(arrays=clothes(60, 20))
    stepwell.add_questions()
    client = TestClient(create_app(stepwell.services), base_url="http://localhost")
    client.headers.update(enrol(stepwell, "admin", "admin"))
    client.post("/api/studies", json=TINY | {"arms": ["pacing", "curriculum"], "seeds": [0]})
    student = STUDY["student"] | {"model": "question-only", "width": 8}
    client.post(
        "/api/studies", json=STUDY | {"arms": ["random-tasks", "dynamic"], "student": student}
    )
    stepwell.work_off()
    client.patch("/api/studies/1", json={"tags": ["kept"]})
    client.post(
        "/api/datasets/1/decisions", json={"split": "test", "index": 3, "action": "exclude"}
    )
    items = {"item": ["1:0:pacing", "1:0:curriculum"]}
    client.post("/api/comparisons", params=items, json={"title": "Kept"})
    client.post("/api/comparisons/1/comments", json={"text": "Kept too"})
    link = client.post("/api/shares", json={"kind": "comparison", "id": 1}).json()["link"]
    return {"link": link, "replies": {path: client.get(f"/api{path}").json() for path in RECORDED}}


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with closing(Installation(Path())) as made:
            expected = fill(made)
        Path("home/expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(target), "zip", "home")
