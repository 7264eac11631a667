"""The catalogue of settings. The study file, the form and the docs' test all read it from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from stepwell.curriculum.scores import FORMULAS
from stepwell.study.models import MODELS


@dataclass(frozen=True)
class About:
    """How a setting is shown and which values it takes."""

    label: str
    help: str
    choices: Mapping[str, str] = field(default_factory=dict)
    bounds: Mapping[str, float] = field(default_factory=dict)
    """Pydantic's `gt`, `ge`, `lt` and `le`."""
    advanced: bool = False


def setting(default: Any, about: About) -> Any:
    return field(default=default, metadata={"about": about})


MODEL = About("Model", "The network to train.", {name: m.about for name, m in MODELS.items()})
EPOCHS = About("Epochs", "Passes over the samples in use.", bounds={"ge": 1, "le": 10_000})
DROPOUT = About("Dropout", "Before the classifier.", bounds={"ge": 0, "lt": 1}, advanced=True)
OPTIMIZERS = {"sgd": "SGD with momentum, as in the paper.", "adamw": "AdamW; try a rate of 0.001."}
SCHEDULES = {
    "cosine": "One decay over the whole run.",
    "stage-cosine": "The decay restarts at each stage.",
}
BALANCES = {
    "global": "One ranking over all classes, as in the paper.",
    "class": "Each class is cut on its own, so every bin has the dataset's class mix.",
}
BUDGETS = {
    "epochs": "An epoch is one pass over the bins in use, so paced arms get fewer updates.",
    "steps": "Every epoch has the baseline's number of updates.",
}
SCORES = {name: each.about for name, each in FORMULAS.items()}
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Recipe:
    """How a model is trained. These defaults are left out of keys, so they never change."""

    model: str = setting("resnet18", MODEL)
    epochs: int = setting(100, EPOCHS)
    lr: float = setting(
        0.1, About("Learning rate", "At its peak.", bounds={"gt": 0}, advanced=True)
    )
    batch_size: int = setting(
        128,
        About("Batch size", "Samples an update.", bounds={"ge": 2, "le": 65_536}, advanced=True),
    )
    optimizer: str = setting("sgd", About("Optimiser", "", OPTIMIZERS, advanced=True))
    momentum: float = setting(
        0.9,
        About("Momentum", "For AdamW, its first beta.", bounds={"ge": 0, "lt": 1}, advanced=True),
    )
    weight_decay: float = setting(
        5e-4, About("Weight decay", "On every parameter.", bounds={"ge": 0}, advanced=True)
    )
    dropout: float = setting(0.0, DROPOUT)


@dataclass(frozen=True)
class Teacher(Recipe):
    """The model whose logits score the samples."""

    epochs: int = setting(30, EPOCHS)
    dropout: float = setting(0.2, DROPOUT)
    score: str = setting("confusion-aware", About("Score", "What makes a sample hard.", SCORES))
    fraction: float = setting(
        1.0,
        About(
            "Share of the data",
            "The teacher trains on this stratified share, and still scores every sample.",
            bounds={"gt": 0, "le": 1},
            advanced=True,
        ),
    )
    seed: int = setting(
        0, About("Seed", "The teacher's own.", bounds={"ge": 0, "le": MAX_SEED}, advanced=True)
    )


@dataclass(frozen=True)
class Student(Recipe):
    """The model that every arm trains."""

    lr_schedule: str = setting("cosine", About("Learning-rate schedule", "", SCHEDULES))


@dataclass(frozen=True)
class Curriculum:
    """How scores become bins, and bins become stages."""

    bins: int = setting(
        5,
        About("Bins", "Also the number of stages and of test levels.", bounds={"ge": 2, "le": 20}),
    )
    balance: str = setting("global", About("Balance", "How bins are cut.", BALANCES))
    budget: str = setting("epochs", About("Budget", "What the arms get equally.", BUDGETS))


SECTIONS: dict[str, type[Any]] = {"teacher": Teacher, "student": Student, "curriculum": Curriculum}


@dataclass(frozen=True)
class Setting:
    name: str
    type: Any
    default: Any
    about: About


CATALOGUE = {
    section: {f.name: Setting(f.name, f.type, f.default, f.metadata["about"]) for f in fields(kind)}
    for section, kind in SECTIONS.items()
}


def recipe_of(settings: Recipe) -> Recipe:
    """The part of a teacher's or student's settings that says how to train."""
    return Recipe(**{f.name: getattr(settings, f.name) for f in fields(Recipe)})


def off_default(settings: Any) -> dict[str, Any]:
    """A dataclass's values less those at their default, so that a new setting keeps old keys."""
    values = {f: getattr(settings, f.name) for f in fields(settings)}
    return {f.name: value for f, value in values.items() if value != f.default}
