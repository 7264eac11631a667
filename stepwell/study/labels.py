"""What pages call a field that study files and JSON name by its key."""

from collections import Counter

from stepwell.study.settings import CATALOGUE

_USES = Counter(each.about.label for own in CATALOGUE.values() for each in own.values())
LABELS = {
    "recorded.data": "Hash of the data",
    **{
        f"{section}.{name}": label if _USES[label] == 1 else f"{label} ({section.capitalize()})"
        for section, own in CATALOGUE.items()
        for name, setting in own.items()
        for label in [setting.about.label]
    },
}


def field_label(field: str) -> str:
    """A label that stands in several sections is followed by its own, as in `Epochs (Teacher)`."""
    if field.startswith("arm."):
        name = field.removeprefix("arm.")
        return f"Arm “{name}”" if name else "Arms of your own"
    return LABELS.get(field) or field.rpartition(".")[2].replace("_", " ").capitalize()
