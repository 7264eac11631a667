"""The worker's end of its child process."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, cast

from stepwell.errors import InputError

KEEP_FREED_MEMORY = str(1 << 30)


class ChildDiedError(Exception):
    """The message says how."""


class Child:
    def __init__(self, device: str, threads: int, slot: int) -> None:
        settings = {
            "OMP_NUM_THREADS": str(threads),
            "OPENBLAS_NUM_THREADS": str(threads),
            # Else glibc hands each large tensor back to the kernel, and faults it in again.
            "MALLOC_MMAP_THRESHOLD_": KEEP_FREED_MEMORY,
            "MALLOC_TRIM_THRESHOLD_": KEEP_FREED_MEMORY,
        }
        module = "stepwell.worker.jobs.child"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, device, str(threads), str(slot)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | settings,
            # Its own session, so that Ctrl-C reaches the worker, which hands the job back.
            start_new_session=True,
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._environment: dict[str, Any] | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def environment(self) -> dict[str, Any]:
        """Wait until the child has loaded torch, and return what it found."""
        if self._environment is None:
            self._environment = self.answer(timeout=None) or {}
        if "error" in self._environment:
            raise InputError(self._environment["error"])
        return self._environment

    def start(self, job_id: int, attempt: int) -> None:
        # If the child has just died, `answer` says how.
        with suppress(BrokenPipeError):
            self._orders.write(f"{json.dumps([job_id, attempt])}\n".encode())

    def answer(self, timeout: float | None) -> dict[str, Any] | None:
        """The child's next answer, or None if it has none within `timeout` seconds."""
        if not select.select([self._answers], [], [], timeout)[0]:
            return None
        if line := self._answers.readline():
            return cast(dict[str, Any], json.loads(line))
        raise ChildDiedError(_cause_of_death(self._process.wait()))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._orders.close()
        self._answers.close()


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return (
            "The job's process was killed, which is what the system does when memory runs out. "
            "Try a smaller batch, model or image size, or fewer workers."
        )
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"The job's process crashed ({how})."
