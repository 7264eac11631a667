"""A small VQA dataset in which only the image tells a shape's colour and side."""

import csv

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 220)}
STUDY = {
    "name": "Questions",
    "dataset": "shapes",
    "seeds": [0, 1],
    "student": {"model": "updn", "width": 16, "batch_size": 32, "lr": 0.01, "input_size": 32},
    "tasks": {"warmup_epochs": 2, "stage_epochs": 2, "growth": 2, "min_task_size": 5},
}


def write_shapes(folder, images=40):
    """A quarter of the images are for testing. There is no "none of the above" question."""
    (folder / "images").mkdir(parents=True)
    rows = {"train": [], "test": []}
    for number in range(images):
        colour, count = list(COLOURS)[number % 3], number // 3 % 2 + 1
        pixels = np.full((24, 32, 3), 255, np.uint8)
        pixels[: 12 * count, number % 5 : 20] = COLOURS[colour]
        Image.fromarray(pixels).save(folder / "images" / f"{number}.png")
        asked = [("What color is the shape?", colour), ("How many halves are full?", count)]
        asked += [(f"Is the shape {c}?", "yes" if c == colour else "no") for c in COLOURS]
        asked += [("Is there a red shape?", "yes" if colour == "red" else "no")]
        rows["test" if number % 4 == 0 else "train"] += [
            (f"images/{number}.png", *a) for a in asked
        ]
    for split, own in rows.items():
        with (folder / f"{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("image", "question", "answer"), *own])
    return folder
