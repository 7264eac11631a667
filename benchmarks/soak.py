"""Random faults during real studies, on Postgres, Redis and S3. It needs what the tests need.

python -m benchmarks.soak [--faults 100] [--seed 0]
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.faults import FAULTS, lab_in
from tests.support.programs import Bucket, Postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    draw, done, retried = random.Random(options.seed), Counter[str](), 0
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Bucket() as bucket,
        lab_in(Path(folder), postgres, bucket) as (lab, undisturbed),
    ):
        for number in range(1, options.faults + 1):
            fault, after = draw.choice(list(FAULTS)), draw.randrange(15)
            numbers, errors, interrupted = lab.undergo(fault, after)
            print(f"{number}: {fault} after epoch {after}", *errors, sep="; ", flush=True)
            if numbers != undisturbed:
                sys.exit("The numbers differ from those of an undisturbed study.")
            if not all(FAULTS[fault] and FAULTS[fault] in error for error in errors):
                sys.exit("A run failed for a reason that this fault does not explain.")
            done[fault if interrupted else "too late to interrupt"] += 1
            retried += bool(errors)
    print(f"Survived {dict(done)} in {time.monotonic() - started:.0f} s; {retried} took a retry.")


if __name__ == "__main__":
    main()
