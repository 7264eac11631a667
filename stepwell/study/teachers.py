"""What a teacher's settings mean together: which of them count, and which scores they can give."""

import re
from dataclasses import replace
from typing import Any

from stepwell.curriculum.dynamics import DYNAMICS
from stepwell.errors import FieldError
from stepwell.study.models import TIMM_NAME, backbone_name, is_pretrained
from stepwell.study.settings import CATALOGUE, Teacher

PROBE_FOLDS = 5


def fold_count(teacher: Teacher) -> int:
    """The number of models behind the teacher. One scores the samples that it trained on."""
    return teacher.folds or (PROBE_FOLDS if teacher.kind == "probe" else 1)


def essential(teacher: Teacher) -> Teacher:
    """The teacher with every setting that cannot matter back at its default."""
    idle: dict[str, Any] = {
        name: setting.default
        for name, setting in CATALOGUE["teacher"].items()
        if setting.about.kinds and teacher.kind not in setting.about.kinds
    }
    if teacher.kind == "trained" and not is_pretrained(teacher.model):
        idle["input_size"] = 0
    if fold_count(teacher) == fold_count(replace(teacher, folds=0)):
        idle["folds"] = 0
    idle.setdefault("backbone", backbone_name(teacher.backbone))
    return replace(teacher, **idle)


def check_teacher(teacher: Teacher) -> None:
    """Refuse settings that contradict each other, whatever the dataset."""
    mistakes = {}
    if teacher.kind == "probe" and teacher.folds == 1:
        mistakes["teacher.folds"] = "A probe scores out of fold, so it needs at least 2 folds."
    if teacher.kind == "probe" and not re.fullmatch(TIMM_NAME, backbone_name(teacher.backbone)):
        mistakes["teacher.backbone"] = "Name a timm model, such as resnet18.a1_in1k."
    if teacher.kind == "uploaded" and not teacher.upload:
        mistakes["teacher.upload"] = "Choose the logits or scores to rank by."
    if teacher.kind == "probe" and teacher.score in DYNAMICS:
        mistakes["teacher.score"] = needs_epochs(teacher.score)
    if teacher.kind != "uploaded" and teacher.score == "uploaded":
        mistakes["teacher.score"] = "“uploaded” needs a teacher of the kind “uploaded”."
    if mistakes:
        raise FieldError(mistakes)


def needs_epochs(score: str) -> str:
    return f"“{score}” follows a teacher through its epochs, so it needs one trained here."
