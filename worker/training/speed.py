"""How fast this processor trains, so that a first study's time is estimated from a measurement."""

import time

import torch

from stepwell.modalities import modality_of_model
from stepwell.worker.models import build_model
from stepwell.worker.training.hardware import Hardware

MODEL, BATCH, STEPS = "small-cnn", 128, 5


def slowness(hardware: Hardware) -> float:
    """The seconds that a unit of a job's cost takes, from a few steps of the smallest model.

    They are timed on the thread's own clock, since a machine is at its busiest while workers start.
    """
    hardware.activate()
    model = build_model(MODEL, (32, 32, 3), 10, 0).to(memory_format=torch.channels_last)
    images, seconds = torch.rand(BATCH, 32, 32, 3).permute(0, 3, 1, 2), []
    for _ in range(STEPS):
        started = time.thread_time()
        model(images).sum().backward()
        seconds.append(time.thread_time() - started)
    guess = modality_of_model(MODEL).facts_of(MODEL).cpu_seconds
    return sorted(seconds)[STEPS // 2] / BATCH / guess
