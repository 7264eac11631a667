"""Restoring into the very home that a backup was made of, after it has changed."""

import pytest

from stepwell.backend.admin import backups
from tests.support.installation import clothes
from tests.support.logged import log
from tests.support.team import enrol

DATA = clothes(60, 20)
LABELS = DATA["test_labels"]


class Home:
    """Its study 1 has a baseline, which need not be trained, and the logged arm `mine`."""

    def __init__(self, stepwell, client):
        self.stepwell, self.client = stepwell, client
        stepwell.add_dataset(arrays=DATA)
        stepwell.launch(arms=["baseline"], seeds=[0, 1])
        self.log("mine", 0)

    def log(self, arm, seed, **more):
        log(self.client, 1, arm, seed, LABELS, **more).raise_for_status()

    def send(self, method, path, **body):
        return self.client.request(method, f"/api{path}", json=body).raise_for_status()

    def back_up(self):
        backups.back_up(self.stepwell.services, self.stepwell.folder / "all.zip", lambda _: None)

    def restore(self):
        """Every page then opens, and a second restore adds nothing."""
        first, second = (
            backups.restore(
                self.stepwell.services, self.stepwell.folder / "all.zip", lambda _: None
            )
            for _ in range(2)
        )
        assert not any(second.added.values())
        studies = self.send("GET", "/studies").json()["studies"]
        own = [f"/studies/{s['id']}" for s in studies]
        own += [f"/datasets/{s['dataset']['id']}" for s in studies]
        for path in ("/", "/datasets", "/compare", *own):
            assert self.client.get(path).status_code == 200, path
        assert not any(study.get("broken") for study in studies)
        return first.notes

    def logged(self, study=1):
        runs = self.stepwell.study(study)["runs"]
        return {(r["arm"], r["seed"]): r.get("accuracy") for r in runs if r["arm"] != "baseline"}


@pytest.fixture
def home(laptop, client_of):
    return Home(laptop, client_of(laptop))


def test_a_removed_arm_comes_back_beside_the_seeds_and_arms_added_since(either, client_of):
    home = Home(either, client_of(either))
    home.log("second", 1, against="mine")
    before = home.logged()
    home.back_up()
    for arm in ("second", "mine"):
        home.send("DELETE", f"/studies/1/arms/{arm}")
    home.send("POST", "/studies/1/seeds", count=1)
    home.log("later", 2)
    since = home.logged()
    assert home.restore() == []
    assert home.logged() == before | since | {("mine", 2): None, ("second", 2): None}
    home.log("mine", 2)


def test_an_arm_that_was_logged_anew_is_never_mixed_with_the_old_one(home):
    home.log("second", 1, against="mine")
    home.back_up()
    for arm in ("second", "mine"):
        home.send("DELETE", f"/studies/1/arms/{arm}")
    home.log("mine", 1, epochs=3)
    since = home.logged()
    notes = home.restore()
    assert home.logged() == since
    assert [note.split()[2] for note in notes] == ["“mine”", "“second”"]


def test_two_copies_of_a_study_that_grew_apart_are_joined(home, team, client_of):
    team.copy_of(home.stepwell)
    client = client_of(team)
    client.post("/api/studies/1/seeds", json={"count": 2})
    home.send("POST", "/studies/1/seeds", count=1)
    for seed in (1, 2):
        log(client, 1, "mine", seed, LABELS)
    home.log("here", 2)
    backups.back_up(team.services, home.stepwell.folder / "all.zip", lambda _: None)
    home.restore()
    assert len(home.stepwell.study(1)["runs"]) == 3 * 4
    finished = {place for place, accuracy in home.logged().items() if accuracy is not None}
    assert finished == {("mine", 0), ("mine", 1), ("mine", 2), ("here", 2)}


def test_a_study_that_was_deleted_unfinished_runs_again_and_rejoins_its_comparison(home):
    home.stepwell.launch(arms=["curriculum"], seeds=[0])
    home.send("POST", "/comparisons?item=1:0:mine&item=2:0:curriculum", title="Kept")
    home.back_up()
    home.send("POST", "/studies/1/cancel")
    home.send("DELETE", "/studies/2")
    home.restore()
    assert home.stepwell.work_off() == 3
    assert [home.stepwell.study(study)["state"] for study in (1, 3)] == ["cancelled", "finished"]
    saved = home.send("GET", "/compare?saved=1").json()["saved"]
    assert saved["items"] == ["1:0:mine", "3:0:curriculum"]


def test_a_deleted_dataset_comes_back_as_its_versions_parent(home):
    home.send("POST", "/datasets/1/decisions", index=1, action="exclude")
    home.send("POST", "/datasets/1/versions")
    before = home.logged()
    home.back_up()
    home.send("DELETE", "/datasets/1")
    home.restore()
    assert home.send("GET", "/datasets/2").json()["parent"] == {"id": 3, "name": "tiny"}
    assert home.logged() == before
    home.back_up()
    home.restore()


def test_what_was_undone_or_revoked_since_stays_so(home):
    home.send("POST", "/datasets/1/decisions", index=1, action="exclude")
    link = home.send("POST", "/shares", kind="study", id=1).json()["link"]
    home.back_up()
    home.send("DELETE", "/datasets/1/decisions/1")
    home.send("DELETE", "/shares/1")
    home.restore()
    assert home.send("GET", "/datasets/1").json()["deleted_with_it"]["decisions"] == 0
    assert home.client.get(link).status_code == 404


def test_restored_work_belongs_to_its_own_account_and_never_to_a_namesake(home, team, client_of):
    home.client.headers.update(enrol(home.stepwell, "ana", "member"))
    home.send("POST", "/studies", **home.stepwell.study(1)["document"])
    home.back_up()
    namesake = enrol(team, "ana", "member")
    team.copy_of(home.stepwell)
    assert client_of(team).delete("/api/studies/2", headers=namesake).status_code == 403
    home.send("DELETE", "/studies/2")
    home.restore()
    home.send("DELETE", "/studies/3")
