"""What a study orders, and the settings and arms that it has for that."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from stepwell.methods import TRAINED_HERE
from stepwell.options import Setting
from stepwell.study.models import VQA_MODELS, VQA_RECIPES
from stepwell.study.settings import CATALOGUE, CLASSES, OPTIONS, QUESTIONS, SAMPLES

NAMES = {SAMPLES: "single images", CLASSES: "classes of images", QUESTIONS: "question types"}


def subject_of(document: Mapping[str, Any]) -> str:
    """A VQA model makes a study of questions. Else `[tasks]` or a task arm makes one of classes."""

    def words(table: Any, key: str) -> set[str]:
        pairs = table.items() if isinstance(table, Mapping) else ()
        given: Any = next((value for name, value in pairs if str(name).strip().lower() == key), [])
        return {
            str(each).strip().lower() for each in (given if isinstance(given, list) else [given])
        }

    if words(document.get("student"), "model") & {*VQA_MODELS}:
        return QUESTIONS
    own = document.get("arm")
    likes = (words(table, "like") for table in (own.values() if isinstance(own, Mapping) else ()))
    arms = words(document, "arms").union(*likes)
    task_arms = arms_for(CLASSES).keys() - arms_for(SAMPLES).keys()
    return CLASSES if "tasks" in document or arms & task_arms else SAMPLES


@cache
def catalogue_for(subject: str) -> dict[str, dict[str, Setting]]:
    """A default of None leaves the value to the model, or the epochs to the stages."""
    found = {
        section: {n: s for n, s in own.items() if subject in (s.about.subjects or (subject,))}
        for section, own in CATALOGUE.items()
        if section != ("tasks" if subject == SAMPLES else "teacher")
        if section not in OPTIONS or section in arms_for(subject)
    }
    if subject == SAMPLES:
        return found
    student, left_open = found["student"], ["epochs"]
    found["curriculum"] = {"budget": found["curriculum"]["budget"]}
    _reword(student, "epochs", help="By default, the warm-up and all the stages.", advanced=True)
    if subject == QUESTIONS:
        choices = {name: facts.about for name, facts in VQA_MODELS.items()}
        _reword(
            student, "model", help="The network to train.", choices=choices, open=False, plugins=""
        )
        _reword(student, "input_size", help="The side that the backbone sees; 0 is 192 pixels.")
        _reword(student, "lr_schedule", advanced=True)
        student["model"] = replace(student["model"], default="updn")
        left_open += VQA_RECIPES["updn"]
    student |= {name: replace(student[name], default=None) for name in left_open}
    return found


def _reword(settings: dict[str, Setting], name: str, **about: Any) -> None:
    settings[name] = replace(settings[name], about=replace(settings[name].about, **about))


def arms_for(subject: str) -> dict[str, str]:
    """By name, the sentence on each arm that the form offers."""
    unit = "samples" if subject == SAMPLES else "tasks"
    return {name: method.about for name, method in TRAINED_HERE.items() if unit in method.selects}
