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
FORK_AGAIN = b"again\n"


class ChildDiedError(Exception):
    """The message says how."""


def training_environment(threads: int) -> dict[str, str]:
    """The environment variables of a process that trains."""
    return {
        "OMP_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": str(threads),
        # Else torch hands some products on CUDA to Triton, which needs a C compiler.
        "TORCH_DISABLE_NATIVE_JIT": "1",
        # Else glibc hands each large tensor back to the kernel, and faults it in again.
        "MALLOC_MMAP_THRESHOLD_": KEEP_FREED_MEMORY,
        "MALLOC_TRIM_THRESHOLD_": KEEP_FREED_MEMORY,
    }


class ChildProcess:
    def __init__(self, device: str, threads: int, slot: int) -> None:
        self._device, self._threads, self._slot = device, threads, slot
        self._spawn()

    def _spawn(self) -> None:
        arguments = [self._device, str(self._threads), str(self._slot)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stepwell.worker.jobs.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | training_environment(self._threads),
            # Its own group, so that Ctrl-C reaches the worker, which hands the job back. Not its
            # own session: Linux shares time evenly between sessions, however nice they are.
            process_group=0,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._environment: dict[str, Any] | None = None
        self._pid: int | None = None
        """Of the process that does the jobs, which may be a fork, until it dies."""

    @property
    def alive(self) -> bool:
        """Ask only between jobs."""
        with suppress(ChildDiedError):
            self.environment()
            self.receive(0)
        return self._pid is not None

    def environment(self) -> dict[str, Any]:
        """Wait until the child has loaded torch, and return what it found."""
        if self._environment is None:
            self._environment = self.receive(timeout=None) or {}
            self._pid = self._environment.pop("pid", None)
        if "error" in self._environment:
            raise InputError(self._environment["error"])
        return self._environment

    def start(self, job_id: int, attempt: int) -> None:
        self._send(f"{json.dumps([job_id, attempt])}\n".encode())

    def receive(self, timeout: float | None) -> dict[str, Any] | None:
        """The child's next reply, or None if it has none within `timeout` seconds."""
        if not select.select([self._replies], [], [], timeout)[0]:
            return None
        line = self._replies.readline()
        found = json.loads(line) if line.endswith(b"\n") else {"died": self._process.wait()}
        if "died" not in found:
            return cast(dict[str, Any], found)
        self._pid = None
        raise ChildDiedError(_cause_of_death(found["died"]))

    def replace(self) -> None:
        """End whatever it is doing, and have a fresh one."""
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            with suppress(ChildDiedError):
                while True:
                    self.receive(timeout=None)
        if self._process.poll() is None:
            self._environment = None
            self._send(FORK_AGAIN)
        else:
            self.kill()
            self._spawn()

    def kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._requests.close()
        self._replies.close()

    def _send(self, line: bytes) -> None:
        # If the child has just died, `receive` says how.
        with suppress(BrokenPipeError):
            self._requests.write(line)


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return (
            "The job's process was killed, which is what the system does when memory runs out. "
            "Try a smaller batch, model or image size, or fewer workers."
        )
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"The job's process crashed ({how})."
