"""A design's settings as they read in a sentence. Several values are written "a or b"."""

from collections.abc import Iterable
from typing import Any

from stepwell.study.design import Design

WORDS = {
    "sgd": "SGD",
    "adamw": "AdamW",
    "cosine": "one cosine decay",
    "stage-cosine": "a cosine decay that restarts at each stage",
    "constant": "no decay",
    "warm-up": "a linear warm-up over 10% of the run and a linear decay",
    "none": "no augmentation",
    "crop": "random crops",
    "crop-flip": "random crops and horizontal flips",
    "global": "over all classes",
    "class": "within each class",
    "epochs": "was one pass over the samples in use, so arms with fewer samples had fewer updates",
    "steps": "had as many updates as a pass over all the data",
}


def values(design: Design, path: str) -> list[Any]:
    """Including what the study leaves to its models."""
    section, name = path.split(".")
    return list(dict.fromkeys(getattr(getattr(cell, section), name) for cell in design.cells()))


def say(design: Design, path: str) -> str:
    return either(
        f"{v:g}" if isinstance(v, float) else WORDS.get(v, v) for v in values(design, path)
    )


def percent(design: Design, path: str) -> str:
    return either(f"{100 * share:g}%" for share in values(design, path))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def either(values: Iterable[object]) -> str:
    *rest, last = map(str, values)
    return f"{', '.join(rest)} or {last}" if rest else last
