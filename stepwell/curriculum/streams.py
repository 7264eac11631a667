"""Separate streams of randomness, derived from (role, seed, purpose, epoch).

Nothing else goes in: not the arm, not the key. So arms with one seed are paired, a teacher is
never a copy of the baseline, and a resumed run needs no generator state.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from stepwell.curriculum.types import Floats, Ints


@dataclass(frozen=True)
class Streams:
    role: str
    seed: int

    def number(self, purpose: str, epoch: int = 0) -> int:
        """A 63-bit seed for one purpose and epoch."""
        digest = hashlib.sha256(f"{self.role}/{self.seed}/{purpose}/{epoch}".encode()).digest()
        return int.from_bytes(digest[:8], "big") >> 1

    def bits(self, count: int, purpose: str, epoch: int = 0) -> Ints:
        """64 random bits each: PCG64's raw output, which NumPy keeps the same in every release.

        The methods of `Generator` carry no such promise.
        """
        return np.random.PCG64(self.number(purpose, epoch)).random_raw(count)

    def uniform(self, count: int, purpose: str, epoch: int = 0) -> Floats:
        """Numbers from 0 up to but not including 1."""
        return np.asarray((self.bits(count, purpose, epoch) >> 11) * 2.0**-53)

    def permutation(self, count: int, purpose: str, epoch: int = 0) -> Ints:
        """A shuffle of 0..count-1."""
        return np.argsort(self.bits(count, purpose, epoch), kind="stable")
