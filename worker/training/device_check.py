"""Real training steps on each device, which find what a driver, a card or an image lacks."""

from stepwell.modalities import MODALITIES
from stepwell.worker.modalities import worker_module
from stepwell.worker.training.hardware import Hardware, gpus, unusable_cards


def check_devices() -> tuple[list[str], list[str]]:
    """A description of each device that trains, and a sentence on each that does not."""
    working, faults = [], unusable_cards()
    for name in [*gpus(), "cpu"]:
        try:
            (hardware := Hardware.find(name)).activate()
            for modality in MODALITIES.values():
                if modality.models:
                    worker_module(modality).check_device(hardware)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            faults.append(f"A training step failed on {name}: {reason}.")
        else:
            facts = "{device_name}, {precision}, torch {torch}".format(**hardware.describe())
            working.append(f"{name}: {facts}")
    return working, faults
