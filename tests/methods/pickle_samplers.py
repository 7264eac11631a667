"""Writes `samplers-0.1.0.pickle`. Run it with release 0.1.0 installed, and give it that path."""

import pickle
import sys
from pathlib import Path

import numpy as np

from stepwell import CurriculumSampler, TaskSampler

COUNT, PICKLED_IN = 24, 3
LABELS, SCORES = np.arange(COUNT) % 4, np.arange(COUNT) * 7 % COUNT
CURRICULUM = Path(__file__).parents[1] / "formats" / "0.1.0" / "curriculum.json"
TASKS = {"warmup_epochs": 2, "stage_epochs": 2, "growth": 1.5, "min_task_size": 1}


def carry_on(sampler, first, last):
    """The samples of these epochs. A task sampler is given made-up losses after each."""
    drawn = []
    for epoch in range(first, last):
        sampler.set_epoch(epoch)
        drawn.append(list(sampler))
        if isinstance(sampler, TaskSampler):
            sampler.observe((SCORES * (epoch + 1) % 11 + LABELS * epoch % 3).astype(float))
    return drawn


def samplers():
    for arm in ("baseline", "pacing", "curriculum", "21534", "keep-random", "keep-middle"):
        yield arm, CurriculumSampler(SCORES, 6, arm=arm, seed=1)
    settings = {"pacing": "root", "balance": "class", "budget": "steps", "labels": LABELS}
    yield "ramp", CurriculumSampler(SCORES, 6, arm="anti-curriculum", **settings)
    yield "file", CurriculumSampler.from_file(CURRICULUM, epochs=6)
    for arm in ("random-tasks", "dynamic", "mean-loss"):
        yield arm, TaskSampler(LABELS, arm=arm, **TASKS)
    yield "fixed", TaskSampler(LABELS, arm="fixed", epochs=8, groups=[[0, 1], [2], [3]])


if __name__ == "__main__":
    saved = {}
    for name, sampler in samplers():
        carry_on(sampler, 0, PICKLED_IN)
        state, pickled = sampler.state_dict(), pickle.dumps(sampler)
        saved[name] = pickled, state, carry_on(sampler, PICKLED_IN, sampler.epochs)
    Path(sys.argv[1]).write_bytes(pickle.dumps(saved))
