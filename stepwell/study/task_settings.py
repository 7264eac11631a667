"""The settings of task curricula, written under `[tasks]`."""

import math
from dataclasses import dataclass

from stepwell.curriculum.question_types import GROUPS
from stepwell.study.about import SHARE, About, setting

STAGE = {"ge": 2, "le": 100}
PACE_BY = {
    "tasks": "A stage has its share of the tasks, however small they are, as in the paper.",
    "samples": "A stage takes tasks until they hold its share of the samples.",
}
PACINGS = {
    "incremental": "From the starting share up to all.",
    "decremental": "From all down to one task.",
}
COSTS = {"squared": "As in the paper.", "absolute": "As in the released code."}
BATCHES = {
    "mixed": "Shuffled over the tasks in use.",
    "one-task": "One task each, the tasks in ranked order, as in the released code.",
}


@dataclass(frozen=True)
class Tasks:
    """A task is a question type, or a class of images."""

    warmup_epochs: int = setting(
        5, About("Warm-up epochs", "On all the data, before the first ranking.", bounds=STAGE)
    )
    stage_epochs: int = setting(
        5, About("Epochs a stage", "The tasks are ranked again after each.", bounds=STAGE)
    )
    pace_by: str = setting("tasks", About("Pace by", "", PACE_BY))
    pacing: str = setting("incremental", About("Pacing", "", PACINGS))
    groups: str = setting(
        "",
        About(
            "Groups",
            "For fixed and its orders, such as: cat, dog | car, truck. Question types have the "
            "paper's four unless you give others.",
        ),
    )
    start: float = setting(
        0.1, About("Starting share", "The paper's λ0.", bounds=SHARE, advanced=True)
    )
    growth: float = setting(
        4.5,
        About(
            "Stages until all are in use",
            "The paper's λgrow.",
            bounds={"gt": 0, "le": 50},
            advanced=True,
        ),
    )
    min_task_size: int = setting(
        50,
        About(
            "Smallest task",
            "Smaller ones move by noise alone, so they are pooled into one.",
            bounds={"ge": 0},
            advanced=True,
        ),
    )
    histogram_bins: int = setting(
        100,
        About("Histogram bins", "Of a task's losses.", bounds={"ge": 2, "le": 1000}, advanced=True),
    )
    cost: str = setting("squared", About("Ground cost", "", COSTS, advanced=True))
    batches: str = setting("mixed", About("Batches", "", BATCHES, advanced=True))

    @property
    def stage_ends(self) -> list[int]:
        """The last epoch, from 1, of the warm-up and of each stage."""
        stages = range(math.ceil(self.growth) + 2)
        return [self.warmup_epochs + stage * self.stage_epochs for stage in stages]

    @property
    def named_groups(self) -> list[list[str]]:
        groups = (group.split(",") for group in self.groups.split("|") if group.strip(" ,"))
        return [[name.strip() for name in group if name.strip()] for group in groups]

    @property
    def group_count(self) -> int:
        return len(self.named_groups or GROUPS)
