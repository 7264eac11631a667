"""A home that any release has stored opens, whole. Add homes here; never change one."""

import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from stepwell.backend.app import create_app
from tests.support.team import PASSWORD

HOMES = sorted(Path(__file__).parent.glob("*.zip"))


def facts(value, path=""):
    """Every number and users' own words. Stepwell's wording may change."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from facts(each, f"{path}/{key}")
    elif isinstance(value, int | float) or path.endswith(
        ("/arm", "/author", "/who", "/saved/title", "/comments/0/text", "/tags/0")
    ):
        yield path, value


@pytest.mark.parametrize("home", HOMES or [Path("missing")], ids=lambda home: home.stem)
def test_its_numbers_accounts_and_links_hold_and_its_runs_are_reused(home, laptop):
    shutil.unpack_archive(home, laptop.folder / "home")
    expected = json.loads((laptop.folder / "home" / "expected.json").read_text())
    client = TestClient(create_app(laptop.services), "http://localhost")
    assert "Kept" in client.get(expected["link"]).text
    client.headers["Origin"] = "http://localhost"
    client.post("/api/login", json={"name": "admin", "password": PASSWORD})
    for path, reply in expected["replies"].items():
        now = dict(facts(client.get(f"/api{path}").json()))
        then = dict(facts(reply))
        assert {key: now.get(key) for key in then} == pytest.approx(then)
        assert client.get(path).status_code == 200
    for study in ("/studies/1", "/studies/2"):
        again = client.post("/api/studies", json=expected["replies"][study]["document"]).json()
        assert laptop.study(again["id"])["state"] == "finished"
    client.post("/api/studies/1/seeds", json={"count": 1})
    assert laptop.work_off() == 2
    assert laptop.study(1)["state"] == "finished"
