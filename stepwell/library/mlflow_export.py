"""A study as MLflow runs: a parent with the verdicts, and a child for each finished run."""

import re
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

from stepwell.errors import InputError
from stepwell.frontend.tables import STUDY_TABLES, Json, written

METRICS = ("accuracy", "test_loss", "train_loss", "train_accuracy", "lr", "samples", "updates")


def export_study(
    study: Json, study_file: str, view_of: Callable[[Json], Json], uri: str | None, experiment: str
) -> str:
    """`view_of` gives a run's page from its entry in the study. Returns the parent run's id."""
    if find_spec("mlflow") is None:
        raise InputError("This needs MLflow: pip install 'stepwell[mlflow]'.")
    if study["state"] in ("waiting", "running"):
        raise InputError(f"Study {study['id']} is still running, so its verdicts may change.")
    from mlflow import MlflowClient, MlflowException

    try:
        mlflow = MlflowClient(uri)
        known = mlflow.get_experiment_by_name(experiment)
        experiment_id = known.experiment_id if known else mlflow.create_experiment(experiment)
        parent = _parent(mlflow, experiment_id, study, study_file)
        for run in (run for run in study["runs"] if run["state"] == "finished"):
            _child(mlflow, experiment_id, parent, study["cells"][run["cell"]], run, view_of(run))
        mlflow.set_terminated(parent)
    except MlflowException as error:
        raise InputError(f"MLflow refused: {error}") from error
    return parent


def _parent(mlflow: Any, experiment_id: str, study: Json, study_file: str) -> str:
    verdicts = (
        " ".join(filter(None, [study["cells"][v["cell"]]["label"], v["text"], *v["notes"]]))
        for v in study["verdicts"]
    )
    tags = {"stepwell.study": str(study["id"]), "stepwell.dataset": study["dataset"]["name"]}
    tags["mlflow.note.content"] = "\n\n".join(verdicts)[:5000]
    parent: str = mlflow.create_run(experiment_id, tags=tags, run_name=study["name"]).info.run_id
    mlflow.log_text(parent, study_file, "study.toml")
    for name, table in STUDY_TABLES.items():
        mlflow.log_text(parent, written(table(study), "csv"), f"{name}.csv")
    return parent


def _child(mlflow: Any, experiment_id: str, parent: str, cell: Json, run: Json, view: Json) -> None:
    from mlflow.entities import Metric, Param

    name = ", ".join(filter(None, [run["arm"], f"seed {run['seed']}", cell["label"]]))
    tags = {"mlflow.parentRunId": parent, "stepwell.run": str(run["id"])}
    child = mlflow.create_run(experiment_id, tags=tags, run_name=name).info.run_id
    now = int(time.time() * 1000)
    settings = view["settings"] | cell["variant"] | {"arm": run["arm"], "seed": run["seed"]}
    params = {_key(key): str(value) for key, value in settings.items()}
    metrics = [Metric(key, value, now, step) for key, value, step in _metrics(view, cell)]
    mlflow.log_batch(child, metrics, [Param(*pair) for pair in params.items()])
    mlflow.set_terminated(child)


def _metrics(view: Json, cell: Json) -> Iterator[tuple[str, float, int]]:
    for epoch in view["epochs"]:
        levels = zip(cell["level_names"], epoch["levels"] or [], strict=False)
        values = {name: epoch[name] for name in METRICS}
        values |= {_key(f"accuracy_{name}"): share for name, share in levels}
        yield from ((name, v, epoch["epoch"]) for name, v in values.items() if v is not None)


def _key(name: str) -> str:
    """MLflow takes few signs in a name, and none that could make it a path."""
    return re.sub(r"[^\w.-]|^\.|^$", "_", name)
