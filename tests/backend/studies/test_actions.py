"""What a launch reuses and inherits, and what it does outside the planning lock."""

import sqlite3
from contextlib import closing, suppress

import pytest
from sqlalchemy import select, update
from typer.testing import CliRunner

from stepwell.arrays.files import Files
from stepwell.backend.db.tables import Job, Run, StudyRun
from stepwell.backend.scoring import actions as scoring_actions
from stepwell.backend.studies import actions as study_actions
from stepwell.cli import waiting
from stepwell.cli.main import app
from stepwell.cli.terminal import out
from stepwell.curriculum import ramps
from stepwell.errors import InputError
from tests.support.installation import TINY, clothes
from tests.support.shapes import STUDY


@pytest.fixture
def home(laptop):
    laptop.add_dataset(arrays=clothes(60, 30))
    return laptop


def run_keys(installation, study):
    with installation.services.database.read() as session:
        own = select(Job.key).join(Run).join(StudyRun).where(StudyRun.study_id == study)
        return set(session.scalars(own))


def test_a_study_with_the_same_comparison_keeps_the_warning_on_added_seeds(home):
    first = home.launch(arms=["baseline", "pacing"])
    study_actions.add_seeds(home.services, first, 1)
    document = home.study(first)["document"]

    def warned(**changes):
        return home.study(home.launch_document(document | changes))["seeds_added"]

    assert warned() == warned(name="Again", arms=["baseline", "pacing", "curriculum"]) == 1
    assert warned(seeds=[3, 4, 5]) == warned(student=TINY["student"] | {"lr": 0.2}) == 0


def test_no_file_is_touched_and_nothing_expanded_while_the_lock_is_held(home, monkeypatch):
    database, locked = home.services.database.engine.url.database, []

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*arguments):
            with closing(sqlite3.connect(database, timeout=0)) as other:
                locked.append(name)
                with suppress(sqlite3.OperationalError):
                    other.execute("BEGIN IMMEDIATE")
                    locked[-1] = None
            return real(*arguments)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in ((Files, "save"), (Files, "load"), (study_actions, "expand")):
        watch(owner, name)
    study = home.launch(data={"noise": 0.1})
    study_actions.add_seeds(home.services, study, 1)
    study_actions.retry(home.services, study)
    scoring_actions.score(home.services, 1, TINY["teacher"], {}, {"share": 0.5})
    assert set(locked) == {None}


def test_seeds_that_two_requests_add_at_once_are_all_kept(home, monkeypatch):
    study, expand = home.launch(arms=["baseline"]), study_actions.expand

    def overtaken(*arguments):
        monkeypatch.undo()
        study_actions.add_seeds(home.services, study, 2)
        return expand(*arguments)

    monkeypatch.setattr(study_actions, "expand", overtaken)
    study_actions.add_seeds(home.services, study, 1)
    assert [run["seed"] for run in home.study(study)["runs"]] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "many", [{"seeds": list(range(40))}, {"seeds": [0], "arms": ["40-random-orders"]}]
)
def test_a_long_ramp_is_not_worked_out_again_for_each_run(home, client_of, monkeypatch, many):
    calls = []
    counted = ramps.Ramp(lambda u, start: calls.append(u) or start + (1 - start) * u, "")
    monkeypatch.setitem(ramps.RAMPS, "linear", counted)
    own = {"arms": ["curriculum"], "curriculum": {"pacing": "linear", "start": 0.5, "ramp": 1}}
    document = TINY | own | many | {"student": {"epochs": 10_000, "batch_size": 45}}
    preview = client_of(home).post("/api/studies/preview", json=document).json()
    home.launch_document(document)
    assert len(calls) < 5 * 10_000
    second_batches = sum(round(30 + 30 * epoch / 10_000) > 45 for epoch in range(10_000))
    assert {arm["updates"] for arm in preview["arms"]} == {10_000 + second_batches}


def test_runs_that_an_earlier_version_trained_otherwise_get_no_more_seeds(home):
    study = home.launch(arms=["baseline"], seeds=[0])
    with home.services.database.write() as session:
        session.execute(update(Job).where(Job.key.in_(run_keys(home, study))).values(key="older"))
    with pytest.raises(InputError, match="Clone the study"):
        study_actions.add_seeds(home.services, study, 1)


def test_weights_in_a_folder_are_keyed_by_their_content(laptop, tmp_path):
    laptop.add_questions()
    (folder := tmp_path / "lxmert").mkdir()
    (folder / "config.json").write_text("{}")

    def launched(weights, content=None):
        if content:
            (folder / "model.safetensors").write_text(content)
        student = STUDY["student"] | {"model": "lxmert", "weights": str(weights)}
        return laptop.launch_questions(student=student, arms=["baseline"], seeds=[0])

    first, replaced, restored = (launched(folder, content) for content in ("a", "bb", "a"))
    assert run_keys(laptop, first) == run_keys(laptop, restored) != run_keys(laptop, replaced)
    assert run_keys(laptop, launched("on/hub")) == run_keys(laptop, launched("on/hub"))
    unseen, again = launched("/on/the/worker"), launched("/on/the/worker")
    before = run_keys(laptop, unseen)
    study_actions.add_seeds(laptop.services, unseen, 1)
    assert run_keys(laptop, again) != before < run_keys(laptop, unseen)

    for study in range(1, again + 1):
        if study != replaced:
            study_actions.cancel(laptop.services, study)
    laptop.work_off()
    (error,) = laptop.study(replaced)["progress"]["errors"]
    assert "does not hold the files that the study was launched with" in error["error"]


def test_the_command_carries_on_with_the_study_that_was_interrupted(home, monkeypatch, client_of):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("STEPWELL_HOME", home.settings["home"])
    monkeypatch.setattr(waiting, "wait_for_jobs", interrupt)
    for seeds in ([0], [0], [1]):
        (path := home.folder / "study.toml").write_text(f"dataset = 'tiny'\nseeds = {seeds}")
        CliRunner().invoke(app, ["study", "run", str(path)])
    listed = client_of(home).get("/api/studies").json()["studies"]
    assert [home.study(study["id"])["document"]["seeds"] for study in listed] == [[1], [0]]


def test_the_command_cuts_no_name_on_a_narrow_terminal(studied, monkeypatch):
    monkeypatch.setenv("STEPWELL_HOME", studied.settings["home"])
    monkeypatch.setattr(out, "_width", 60)
    printed = CliRunner().invoke(app, ["study", "show", "1"]).stdout
    assert "\nanti-curriculum " in printed and "…" not in printed
