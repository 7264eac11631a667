"""Time and peak memory of importing N images and 10·N, each in a process of its own.

    python -m benchmarks.importing [--images N] [--forms folders zip ...]

The images are synthetic: 640×480 JPEGs, which are scaled down and get a preview, or in the
`small` form 32×32 PNGs in Parquet, as CIFAR-10 comes. It runs on Linux.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from stepwell.arrays.files import Files
from stepwell.arrays.importing import ImportOptions
from stepwell.limits import Limits
from stepwell.worker.importers.importer import import_dataset

CLASSES = 10


def images(count: int, size: tuple[int, int], format: str) -> Iterator[bytes]:
    """Smooth blotches under a little grain, which compress about as photos do."""
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 24, (size[1], size[0], 3), dtype=np.uint8)
    for _ in range(count):
        blotches = Image.fromarray(rng.integers(0, 232, (12, 16, 3), dtype=np.uint8))
        pixels = np.asarray(blotches.resize(size, Image.Resampling.BILINEAR)) + grain
        Image.fromarray(pixels).save(file := io.BytesIO(), format)
        yield file.getvalue()


def as_folders(root: Path, count: int) -> Path:
    folder = root / "photos"
    if not folder.exists():
        for number, content in enumerate(images(count, (640, 480), "JPEG")):
            path = folder / str(number % CLASSES) / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder


def as_zip(root: Path, count: int) -> Path:
    return Path(shutil.make_archive(str(root / "photos"), "zip", as_folders(root, count)))


def as_listing(root: Path, count: int) -> Path:
    folder = as_folders(root, count).name
    rows = (f"{folder}/{n % CLASSES}/{n}.jpg,{n % CLASSES}\n" for n in range(count))
    (root / "labels.csv").write_text("file,label\n" + "".join(rows))
    return root / "labels.csv"


def as_small(root: Path, count: int) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    contents = images(count, (32, 32), "PNG")
    schema = pa.schema({"image": pa.binary(), "label": pa.int64()})
    with pq.ParquetWriter(root / "small.parquet", schema) as writer:
        while some := list(islice(contents, 1000)):
            writer.write_table(pa.table([some, np.arange(len(some)) % CLASSES], schema=schema))
    return root / "small.parquet"


FORMS: dict[str, tuple[Callable[[Path, int], Path], int]] = {
    "folders": (as_folders, 1),
    "zip": (as_zip, 1),
    "listing": (as_listing, 1),
    "small": (as_small, 5),
}
"""How each form is laid out, and how many times N images it gets."""


def measure(location: str) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        started, cpu_started = time.perf_counter(), time.process_time()
        imported = import_dataset(
            location,
            ImportOptions(),
            Files(folder, Path(folder)),
            limits=Limits(),
            downloads=Path(folder),
            progress=lambda done, total: None,
        )
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    # Linux's own figure for this program. `ru_maxrss` would count the process that started it.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak = int(status["VmHWM"].split()[0]) / 1024
    count = sum(imported.snapshot.sizes.values())
    return {"images": count, "seconds": seconds, "cpu": cpu, "peak": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=500, help="N")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--measure", metavar="PATH", help="import only this, and print JSON")
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return
    print("| Form | Images | Seconds | CPU seconds | Peak memory, MiB | Load before |")
    print("|---|--:|--:|--:|--:|--:|")
    for count in (arguments.images, 10 * arguments.images):
        with TemporaryDirectory() as root:
            for form in arguments.forms:
                lay_out, factor = FORMS[form]
                path = lay_out(Path(root), factor * count)
                load = os.getloadavg()[0]
                command = [sys.executable, __file__, "--measure", str(path)]
                done, seconds, cpu, peak = json.loads(subprocess.check_output(command)).values()
                figures = f"{done:,} | {seconds:.1f} | {cpu:.1f} | {peak:.0f}"
                print(f"| {form} | {figures} | {load:.1f} |", flush=True)


if __name__ == "__main__":
    main()
