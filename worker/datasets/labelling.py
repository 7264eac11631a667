"""Class names from the numbers or text that arrays and Parquet columns hold as labels."""

from collections import Counter
from collections.abc import Sequence

from stepwell.arrays.importing import as_text
from stepwell.errors import InputError, suggest


def class_names(values: Sequence[object], classes: Sequence[str] | None, where: str) -> list[str]:
    """A name for each value. A number counts into `classes`, where -1 stands for no label."""
    if doubled := [name for name, count in Counter(classes or ()).items() if count > 1]:
        raise InputError(f"{where}: two classes are called “{doubled[0]}”.")
    names: dict[object, str] = {}
    for row, value in enumerate(values):
        if value not in names:
            names[value] = _class_name(value, classes, f"{where}, row {row}")
    return [names[value] for value in values]


def _class_name(value: object, classes: Sequence[str] | None, where: str) -> str:
    if isinstance(value, str):
        value = as_text(value)
        if value and classes and value not in classes:
            raise InputError(f"{where}: “{value}” is not a class. {suggest(value, classes)}")
        return value
    if value is None or value != value or (classes and value == -1):
        return ""
    if not isinstance(value, int | float) or value % 1:
        raise InputError(f"{where}: the label {value} is neither a name nor a whole number.")
    if not classes:
        return str(int(value))
    if not 0 <= value < len(classes):
        raise InputError(
            f"{where}: the label {int(value)} is outside the classes, 0 to {len(classes) - 1}."
        )
    return classes[int(value)]
