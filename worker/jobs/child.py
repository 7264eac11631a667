"""The process that does a worker's jobs, one after another, with torch loaded ahead of time.

It reads a JSON line for each job and answers with one when the job has ended. When its input
closes, its worker is gone, and it exits at once.
"""

import gc
import json
import os
import sys
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue

from stepwell.errors import InputError


def main(device: str, threads: int, slot: int) -> None:
    # Whatever a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    orders: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()

    from stepwell.backend.config import read_config
    from stepwell.backend.jobs.leases import Lease, LeaseLostError
    from stepwell.backend.services import Services
    from stepwell.backend.store.database import is_outage
    from stepwell.worker.jobs.assignment import Assignment
    from stepwell.worker.jobs.kinds import HANDLERS
    from stepwell.worker.training.hardware import Hardware

    try:
        services, hardware = Services.unopened(read_config()), Hardware.find(device, threads, slot)
    except InputError as error:
        print(json.dumps({"error": str(error)}), file=answers)
        return
    print(json.dumps(hardware.describe()), file=answers)
    hardware.warm_up()
    gc.freeze()

    while True:
        lease = Lease(services.database, *json.loads(orders.get()))
        outcome = {}
        try:
            with suppress(LeaseLostError):
                work = Assignment.load(services, hardware, lease)
                HANDLERS[work.job.kind](work)
        except InputError as error:
            outcome = {"reason": str(error)}
        except Exception as error:
            # Without the database, the lease lapses and the job later carries on from a checkpoint.
            if not is_outage(error):
                outcome = {"reason": _explain(error), "details": traceback.format_exc()}
        hardware.free_memory()
        print(json.dumps(outcome), file=answers)


def _explain(error: Exception) -> str:
    import torch
    from safetensors import SafetensorError

    first_line = str(error).partition("\n")[0]
    if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate" in first_line:
        return "The device ran out of memory. Try a smaller batch, model or image size."
    if isinstance(error, OSError | SafetensorError):
        return f"A file could not be read or written: {first_line}"
    return f"Something unexpected went wrong: {type(error).__name__}: {first_line}"


def _listen(orders: SimpleQueue[str]) -> None:
    # Not sys.stdin, whose lock would stall the interpreter's own exit.
    for line in os.fdopen(os.dup(0)):
        orders.put(line)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
