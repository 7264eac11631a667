"""Postgres, Redis and Chromium: found on this machine, and started on free ports."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def program(*names):
    """A missing program skips the test on a laptop, and fails it in CI."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, debian)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{names[0]} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=120):
    """Wait for something true, and return it. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


@contextmanager
def postgres():
    """Yields the server's URL without a database."""
    import psycopg

    initdb, port = program("initdb"), free_port()
    # Postgres refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        quietly = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        options = ["-U", "stepwell", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"]
        subprocess.run([initdb, "-D", f"{folder}/data", *options], check=True, **quietly)
        options = ["-p", str(port), "-h", "127.0.0.1", "-k", folder, "-F"]
        command = [program("postgres"), "-D", f"{folder}/data", *options]
        url = f"postgresql://stepwell@127.0.0.1:{port}"

        def answers():
            try:
                psycopg.connect(f"{url}/postgres").close()
            except psycopg.OperationalError:
                return False
            return True

        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **quietly) as server:
            try:
                until(answers)
                yield url
            finally:
                server.send_signal(2)


class Redis:
    """It keeps nothing on disk, so a restart loses every message."""

    def __init__(self):
        self._program, self._port = program("redis-server"), free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"
        self._server = None

    def start(self):
        options = ["--port", str(self._port), "--bind", "127.0.0.1", "--save", ""]
        self._server = subprocess.Popen([self._program, *options], stdout=subprocess.DEVNULL)
        until(self._answers)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def _answers(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self._port)) == 0
