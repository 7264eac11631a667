"""Separate streams of randomness, derived from (role, seed, purpose, epoch).

Nothing else goes in: not the arm, not the key. So arms with one seed are paired, a teacher is
never the baseline's twin, and a resumed run needs no generator state.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from stepwell.curriculum.types import Ints


@dataclass(frozen=True)
class Streams:
    role: str
    seed: int

    def number(self, purpose: str, epoch: int = 0) -> int:
        """A 63-bit seed for one purpose and epoch."""
        digest = hashlib.sha256(f"{self.role}/{self.seed}/{purpose}/{epoch}".encode()).digest()
        return int.from_bytes(digest[:8], "big") >> 1

    def permutation(self, count: int, purpose: str, epoch: int = 0) -> Ints:
        """A shuffle of 0..count-1.

        It sorts PCG64's raw output, which NumPy keeps the same in every release;
        `Generator.permutation` carries no such promise.
        """
        draws = np.random.PCG64(self.number(purpose, epoch)).random_raw(count)
        return np.argsort(draws, kind="stable")
