"""Teachers in words."""

from collections.abc import Mapping
from typing import Any

from stepwell.study.models import backbone_name
from stepwell.study.settings import Teacher
from stepwell.study.teachers import essential, fold_count


def teacher_of(stored: Mapping[str, Any]) -> Teacher:
    """The teacher behind a scoring, from its job's `spec["teacher"]`."""
    return Teacher(**stored)


def describe_teacher(teacher: Teacher) -> str:
    """A short label, such as "small-cnn, 10 epochs" or "5-fold probe on resnet18.a1_in1k"."""
    teacher, folds = essential(teacher), fold_count(teacher)
    if teacher.kind == "uploaded":
        return f"upload “{teacher.upload}”"
    size = f" at {teacher.input_size} px" if teacher.input_size else ""
    if teacher.kind == "probe":
        parts = [f"{folds}-fold probe on {backbone_name(teacher.backbone)}{size}"]
    else:
        model = f"{folds}-fold {teacher.model}" if folds > 1 else teacher.model
        parts = [model + size, f"{teacher.epochs} epoch{'s' * (teacher.epochs > 1)}"]
    if teacher.fraction < 1:
        parts.append(f"on {teacher.fraction * 100:g}% of the data")
    if teacher.augment != "none":
        parts.append(teacher.augment)
    if teacher.seed:
        parts.append(f"seed {teacher.seed}")
    return ", ".join(parts)
