"""Home, Study and Compare with 10,000 runs of 100 epochs, as HTML from a real server.

    python -m benchmarks.many_runs [--sizes 0.1 1]

One study has all 120 orders and one a grid, each of about 2,000 runs, which is a study's limit. A
third has as many, of which half still wait. A first view follows each change of a job's state.
"""

import httpx
import numpy as np
from fastapi.testclient import TestClient
from sqlalchemy import event

from benchmarks.bench import arguments, heading, installation, ms, row, timings
from benchmarks.filling import add_scored_dataset, add_study
from stepwell.backend.app import create_app
from stepwell.backend.queue.queries import report_alive

ORDERS = {"arms": ["baseline", "pacing", "all-orders"]}
PAGES = {
    "Home": "/",
    "Study of 122 arms": "/studies/1",
    "Study of a grid": "/studies/2",
    "Study of 122 arms, half done": "/studies/3",
    "Compare": "/compare?item=1:0:pacing&item=1:0:23451&item=2:0:curriculum",
}


def fill(stepwell, size: float) -> None:
    add_scored_dataset(stepwell)
    seeds, rates = max(2, round(16 * size)), np.linspace(0.01, 0.09, round(100 * size)).round(4)
    add_study(stepwell, range(seeds), **ORDERS)
    add_study(stepwell, range(5), student={"lr": rates.tolist()})
    add_study(stepwell, range(100, 100 + seeds), finished=0.5, **ORDERS)
    for first in range(1000, 21_000, 1000):
        add_study(stepwell, range(first, first + round(52 * size)))
    with stepwell.services.database.write() as session:
        report_alive(session, "made up", {"device": "cpu", "threads": 1}, [], 3600)


def queries(stepwell) -> list[int]:
    client, sent, counts = TestClient(create_app(stepwell.services), "http://localhost"), [], []
    event.listen(
        stepwell.services.database.engine, "before_cursor_execute", lambda *a: sent.append(1)
    )
    for address in PAGES.values():
        sent.clear()
        client.get(address).raise_for_status()
        counts.append(len(sent))
    return counts


def main() -> None:
    sizes = arguments(__doc__).sizes
    heading("Runs", "Page", "First view", "Later views, 95th percentile", "Queries of the first")
    for size in sizes:
        with installation() as stepwell:
            fill(stepwell, size)
            counts = queries(stepwell)
            with httpx.Client(base_url=stepwell.serve("serve", "--workers", 0)[1]) as client:
                # These load SciPy and the templates, which a server does once.
                timings(client, ["/studies/4", "/compare?item=4:0:pacing&item=4:0:baseline"])
                for (title, address), count in zip(PAGES.items(), counts, strict=True):
                    first, *later = timings(client, [address] * 41)
                    row(
                        f"{round(10_000 * size):,}",
                        title,
                        ms(first),
                        ms(np.percentile(later, 95)),
                        count,
                    )


if __name__ == "__main__":
    main()
