"""The compose file, checked by Compose, and its commands run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from stepwell.errors import InputError
from stepwell.worker.importers.published import named_tree
from tests.support.programs import Postgres, Redis, free_port, program, until
from tests.support.shapes import STUDY, write_shapes

ROOT = Path(__file__).parent.parent
PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


def compose(*options, **environment):
    command = [
        program("docker-compose"),
        "--env-file",
        os.devnull,
        *options,
        "config",
        "--format=json",
    ]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose("--profile=gpu", **PASSWORDS).stdout)["services"]


def test_there_is_no_default_password_and_only_the_server_is_published(services):
    for name in PASSWORDS:
        assert name in compose(**PASSWORDS | {name: ""}).stderr
    assert [name for name, service in services.items() if "ports" in service] == ["server"]
    assert "gpu-worker" not in json.loads(compose(**PASSWORDS).stdout)["services"]
    lasting = [service for name, service in services.items() if name != "migrate"]
    assert all("healthcheck" in each and each["restart"] == "unless-stopped" for each in lasting)
    files = ["-f", "docker-compose.yml", "-f", "deploy/remote-workers.yml"]
    opened = json.loads(compose(*files, **PASSWORDS, PRIVATE_ADDRESS="127.0.0.1").stdout)
    assert opened["services"]["redis"]["ports"][0]["host_ip"] == "127.0.0.1"


def test_the_documented_settings_in_dot_env_reach_every_container_and_an_upgrade(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    manual = (ROOT / "docs/operating.md").read_text()
    own = {"AWS_ACCESS_KEY_ID": "key", "STEPWELL_MAX_RUNS": "7", "STEPWELL_IMPORT_ROOTS": "/srv/a"}
    lines = [f"{name}={value}" for name, value in (PASSWORDS | own).items()]
    lines += ["STEPWELL_HOME=/elsewhere", *re.findall(r"COMPOSE_\w+=[\w./:-]+", manual)[:2]]
    (tmp_path / ".env").write_text("\n".join(lines))
    # With no option, as the command of an upgrade has none.
    command = [program("docker-compose"), "config", "--format=json"]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env={}))["services"]
    for name in ("server", "worker", "gpu-worker"):
        assert found[name]["environment"].items() >= (own | {"STEPWELL_HOME": "/data/home"}).items()
        mounts = {each["target"]: each for each in found[name]["volumes"]}
        assert mounts["/data/home"]["type"] == mounts["/data/files"]["type"] == "volume"
        assert (mounts["/srv/a"]["source"], mounts["/srv/a"]["read_only"]) == ("/srv/a", True)


def test_a_download_without_torchvision_says_where_it_can_be_made(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    with pytest.raises(InputError, match="docker compose exec worker"):
        named_tree("cifar10", tmp_path)


def without_the_workers_packages(folder):
    """A path on which those that the server's image lacks cannot be imported."""
    script = [sys.executable, "deploy/requirements.py"]
    worker, server = (
        {
            re.split(r"[^\w-]", line)[0]
            for line in subprocess.check_output([*script, t], cwd=ROOT, text=True).split()
        }
        for t in ("worker", "server")
    )
    assert "torch" in worker - server
    folder.mkdir()
    for name in worker - server:
        (folder / f"{'ot' if name == 'pot' else name}.py").write_text("raise ImportError")
    return str(folder)


@pytest.mark.slow
def test_the_commands_that_it_names_make_a_working_stepwell(services, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(
            Postgres(services["postgres"]["environment"]["POSTGRES_PASSWORD"])
        )
        redis, port = stack.enter_context(Redis(*services["redis"]["command"][1:])), free_port()
        postgres.new_database("stepwell")
        lacking = without_the_workers_packages(tmp_path / "lacking")

        def here(name, words):
            """Only its hosts, ports and folders change."""
            moves = {
                "postgres:5432": f"127.0.0.1:{postgres.port}",
                "redis:6379": f"127.0.0.1:{redis.port}",
            }
            moves |= {"/data/files": f"{tmp_path}/files", "/data/home": f"{tmp_path}/{name}"}
            moves |= {"0.0.0.0": "127.0.0.1", "8000": str(port)}
            pattern = "|".join(map(re.escape, moves))
            return [re.sub(pattern, lambda match: moves[match[0]], word) for word in words]

        def start(name, command=None, **options):
            own = services[name]["environment"]
            environment = os.environ | dict(zip(own, here(name, own.values()), strict=True))
            environment |= {"PYTHONPATH": lacking} if "worker" not in name else {}
            first, *rest = here(name, command or services[name]["command"])
            command = [Path(sys.executable).with_name(first), *rest]
            process = stack.enter_context(
                subprocess.Popen(command, env=environment, cwd=tmp_path, **options)
            )
            stack.callback(process.terminate)
            return process

        def healthy(name):
            check = services[name]["healthcheck"]["test"][1:]
            return start(name, check, stderr=subprocess.DEVNULL).wait() == 0

        assert start("migrate").wait() == 0
        assert not healthy("worker") and not healthy("server")
        admin = start("server", ["stepwell", "user", "add", "admin"], stdin=subprocess.PIPE)
        admin.communicate(b"a long password\n")
        log = stack.enter_context((tmp_path / "log").open("w"))
        start("server", stderr=log), start("worker", stderr=log)
        until(lambda: healthy("server"))

        address = f"http://127.0.0.1:{port}"
        client = httpx.Client(
            base_url=address, headers={"Origin": address}, trust_env=False, timeout=60
        )
        assert client.get("/metrics").status_code == 401
        client.post("/api/login", json={"name": "admin", "password": "a long password"})
        archive = Path(
            shutil.make_archive(tmp_path / "shapes", "zip", write_shapes(tmp_path / "shapes"))
        )
        upload = client.post("/api/uploads?filename=shapes.zip", content=archive.read_bytes())
        client.post("/api/datasets", json={"location": upload.json()["upload"]})
        until(lambda: client.get("/api/datasets").json()["datasets"])
        student = STUDY["student"] | {"model": "question-only"}
        client.post("/api/studies", json=STUDY | {"student": student, "seeds": [0]})
        until(lambda: client.get("/api/studies/1").json()["state"] == "finished")
        assert client.get("/studies/1/tasks").status_code == 200
        assert 'stepwell_jobs{queue="any",state="finished"} 4.0' in client.get("/metrics").text
        assert healthy("worker")

    lines = [
        json.loads(line) for line in (tmp_path / "log").read_text().splitlines() if "{" in line
    ]
    assert any(line.get("route") == "/api/studies" and line["user"] == "admin" for line in lines)
    assert sum(line["message"] == "job ended" for line in lines) == 4


def test_the_doctor_checks_each_connection_and_names_the_one_that_fails(team, bucket):
    team.settings["storage_url"] = bucket.new_url()
    assert [line[:2] for line in team.run("doctor").stdout.splitlines()] == ["ok"] * 5
    team.settings["storage_url"] = bucket.new_url().replace("secret", "guess")
    team.settings["broker_url"] = f"redis://127.0.0.1:{free_port()}/0"
    checks = [f"--check={name}" for name in ("database", "broker", "storage")]
    end = team.run("doctor", *checks, check=False)
    assert [line.split()[0] for line in end.stdout.splitlines()] == ["ok", "FAILED", "FAILED"]
    assert end.returncode == 1
