"""`stepwell doctor`."""

import os
import socket
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

import typer

from stepwell.errors import InputError, suggest

if TYPE_CHECKING:
    from stepwell.backend.services import Services


def _database(services: "Services") -> str:
    services.database.migrate()
    dialect = services.database.engine.dialect
    return f"{dialect.name} {'.'.join(map(str, dialect.server_version_info or ()))}, up to date"


def _broker(services: "Services") -> str:
    services.broker.top_up("any", 0)
    return "Redis" if services.config.broker_url else "SQLite, on this machine"


def _storage(services: "Services") -> str:
    files, name = services.files, f"uploads/{uuid4().hex}"
    with files.scratch() as folder:
        (folder / "check").write_text(name)
        files.put(folder / "check", f"{name}/check")
    try:
        if files.local_cache() is not files:
            files.local_cache().remove(name)
        if files.local(f"{name}/check").read_text() != name:
            raise InputError("A file came back changed.")
    finally:
        files.remove(name)
    return "wrote, read and removed a file"


def _device(_: "Services") -> str:
    if find_spec("torch") is None:
        return "torch is not installed, which suits a server but no worker"
    from stepwell.worker.jobs.child_process import training_environment

    # As in a worker. Torch reads them when it is imported.
    os.environ.update(training_environment(threads=1))
    from stepwell.worker.training.device_check import check_devices

    working, faults = check_devices()
    trained = f"took a training step on {'; '.join(working) or 'no device'}"
    if faults:
        raise InputError(f"{' '.join(faults)} Stepwell {trained}.")
    return trained


def _plugins(_: "Services") -> str:
    from stepwell.plugins import discovered

    found, errors = discovered()
    if errors:
        raise InputError(" ".join(errors))
    names = (f"{name} {plugin.version}" for own in found.values() for name, plugin in own.items())
    return ", ".join(names) or "none"


def _local_worker(services: "Services") -> str:
    from stepwell.backend.queue.queries import live_workers

    with services.database.read() as session:
        names = [worker.name for worker in live_workers(session)]
    if not (own := sum(name.startswith(f"{socket.gethostname()}-") for name in names)):
        raise InputError("No worker of this machine is up.")
    return f"{own} up on this machine"


DEFAULT_CHECKS: dict[str, Callable[["Services"], str]] = {
    "database": _database,
    "broker": _broker,
    "storage": _storage,
    "device": _device,
    "plugins": _plugins,
}
CHECKS = DEFAULT_CHECKS | {"worker": _local_worker}


def doctor(
    check: Annotated[list[str] | None, typer.Option(help=f"Only: {', '.join(CHECKS)}.")] = None,
) -> None:
    """Check the database, the broker, the storage, each device and the plug-ins."""
    from stepwell.backend.config import read_config
    from stepwell.backend.services import Services

    for name in {*(check or ())} - {*CHECKS}:
        raise InputError(f"There is no check “{name}”. {suggest(name, CHECKS)}")
    services, failed = Services.unmigrated(read_config()), False
    for name in check or DEFAULT_CHECKS:
        try:
            print(f"ok      {name}: {CHECKS[name](services)}")
        except Exception as error:
            reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
            print(f"FAILED  {name}: {reason or type(error).__name__}")
            failed = True
    raise typer.Exit(int(failed))
