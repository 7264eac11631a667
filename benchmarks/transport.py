"""The 65 tasks' transport costs, batched as Stepwell does, against POT's exact solver in a loop.

python -m benchmarks.transport
"""

import timeit

import numpy as np
import ot

from stepwell.curriculum.tasks import histograms, transport_costs
from stepwell.curriculum.types import Floats


def main() -> None:
    losses = np.random.default_rng(0).gamma(4, size=(2, 65_000)) * [[1], [0.8]]
    (before, after), edges = histograms(losses, np.arange(65_000) % 65, 65, 100)
    centres = (edges[:-1] + edges[1:]) / 2
    ground = (centres[:, None] - centres) ** 2

    def batched() -> Floats:
        return transport_costs(before, after, centres)

    def loop() -> Floats:
        pairs = zip(before, after, strict=True)
        return np.array([ot.emd2(a / a.sum(), b / b.sum(), ground) for a, b in pairs])

    np.testing.assert_allclose(batched(), loop())
    ours, theirs = (min(timeit.repeat(way, number=1, repeat=30)) for way in (batched, loop))
    print(f"Batched {ours * 1e3:.1f} ms, loop {theirs * 1e3:.1f} ms: {ours / theirs:.2f} of it.")


if __name__ == "__main__":
    main()
