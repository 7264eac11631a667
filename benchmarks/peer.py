"""The dashboard against MLflow, loaded with the same 200 runs × 100 epochs × 8 metrics.

    python -m benchmarks.peer [--sizes 0.1 1]

It needs the whole of MLflow, whose `mlflow` command is looked for on PATH. Both use SQLite and
their defaults. Stepwell starts no worker here, since MLflow trains nothing.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from benchmarks.bench import arguments, heading, installation, megabytes, ms, row, seconds_of
from benchmarks.filling import add_scored_dataset, add_study
from stepwell.backend.runs.queries import METRICS
from tests.support.programs import free_port


@contextmanager
def served(command: list[object], **options: object) -> Iterator[tuple[httpx.Client, float, int]]:
    """A client, the seconds from the command to its first page, and its process's id."""
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
        started, words = time.perf_counter(), [*map(str, command), "--port", str(port)]
        server = subprocess.Popen(words, start_new_session=True, **quiet, **options)
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/").raise_for_status()
                    break
                time.sleep(0.02)
            yield client, time.perf_counter() - started, server.pid
        finally:
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def median_of(work) -> float:
    return statistics.median(seconds_of(work) for _ in range(9))


def load_mlflow(address: str, runs: list[dict], curves: list[dict]) -> list[str]:
    mlflow, ids = MlflowClient(address), []
    for run, own in zip(runs, curves, strict=True):
        ids.append(mlflow.create_run("0").info.run_id)
        metrics = [Metric(name, v, 0, step) for name in METRICS for step, v in enumerate(own[name])]
        mlflow.log_batch(ids[-1], metrics, [Param(k, str(v)) for k, v in run["settings"].items()])
    return ids


def ours(stepwell, shown: int) -> tuple[list[float], list[dict], list[dict]]:
    command = [*stepwell.command, "serve", "--workers", 0]
    with served(command, env=stepwell.environment) as (client, start, pid):
        runs = client.get("/api/runs").json()["runs"]

        def curves(count: int) -> list[dict]:
            wanted = {"run": [run["id"] for run in runs[:count]]}
            return client.get("/api/runs/curves", params=wanted).json()["runs"]

        times = [
            median_of(lambda: client.get("/api/runs").json()),
            median_of(lambda: curves(shown)),
        ]
        return [*times, start, megabytes(pid)], runs, curves(len(runs))


def theirs(stepwell, runs: list[dict], curves: list[dict], shown: int) -> list[float]:
    """By the routes that its own pages use."""
    command = [shutil.which("mlflow"), "server", "--backend-store-uri", "sqlite:///mlflow.db"]
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    with served(command, cwd=stepwell.folder, env=environment) as (client, _, _):
        ids = load_mlflow(str(client.base_url), runs, curves)
    with served(command, cwd=stepwell.folder, env=environment) as (client, start, pid):

        def listed() -> None:
            search = {"experiment_ids": ["0"], "max_results": 200}
            found = client.post("/ajax-api/2.0/mlflow/runs/search", json=search).json()
            assert len(found["runs"]) == len(runs)

        def drawn() -> None:
            for name in METRICS:
                wanted = {"run_ids": ids[:shown], "metric_key": name, "max_results": 320}
                address = "/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval"
                assert len(client.get(address, params=wanted).json()["metrics"]) == 100 * shown

        # Its other processes start after its first page.
        time.sleep(30)
        return [median_of(listed), median_of(drawn), start, megabytes(pid)]


def main() -> None:
    sizes = arguments(__doc__).sizes
    if not shutil.which("mlflow"):
        sys.exit("Install MLflow, in an environment of its own, and put its bin folder on PATH.")
    heading("Runs", "JobSpec", "Stepwell", "MLflow", "MLflow ÷ Stepwell")
    for size in sizes:
        shown = round(20 * size)
        with installation() as stepwell:
            add_scored_dataset(stepwell)
            add_study(stepwell, range(round(50 * size)))
            mine, runs, curves = ours(stepwell, shown)
            other = theirs(stepwell, runs, curves, shown)
        titles = ("List the runs", f"The curves of {shown}", "Start to first page", "Memory")
        for title, a, b in zip(titles, mine, other, strict=True):
            cells = (f"{each:,.0f} MB" if title == "Memory" else ms(each) for each in (a, b))
            row(len(runs), title, *cells, f"{b / a:.1f}")


if __name__ == "__main__":
    main()
